#pragma once

#include "tandem/nn/network.h"

namespace tandem {

// Reads a text such as "dense(64) tanh dense(10)". Throws OptionError at the first word that does not fit.
std::vector<DenseLayer> parse_layers(std::string_view text, Index inputs);

}  // namespace tandem
