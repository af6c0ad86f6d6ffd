#pragma once

#include <array>

#include "io/bytes/bytes.h"
#include "model/state.h"

// Encog's networks: sections of "key=value" lines. Every list of layers runs from the output to the input.

namespace tandem {

// In the order of Activation.
constexpr std::array<std::string_view, 4> encog_activations = {"Linear", "Sigmoid", "TANH", "ReLU"};
constexpr std::string_view encog_package = "org.encog.engine.network.activation.";

bool is_encog_network(std::string_view first_bytes);
ModelState read_encog_network(const Bytes& bytes);

}  // namespace tandem
