#pragma once

#include "io/bytes/bytes.h"
#include "model/preprocess/fitted.h"
#include "tandem/nn/objective.h"

// Encog's networks: sections of "key=value" lines. Every list of layers runs from the output to the input.

namespace tandem {

// An activation's Java class is this package, "Activation" and the activation's name.
constexpr std::string_view encog_package = "org.encog.engine.network.activation.";
std::string_view encog_name(Activation activation);  // Empty if Encog lacks it.

struct EncogNetwork {
  Preprocessor preprocessor;
  Loss loss;  // Cross-entropy stands for a last softmax layer, and binary cross-entropy for a last sigmoid.
  Network network;
};

EncogNetwork read_encog_network(const Bytes& bytes);

}  // namespace tandem
