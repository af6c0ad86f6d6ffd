#pragma once

#include <optional>

#include "nn/coded/coding.h"
#include "tandem/nn/network.h"

namespace tandem {

// Checks that the network can take the inputs. Returns their coding on its device, or nothing if they hold no codes.
std::optional<Coding> coding_for(const Network& network, const CodedInputs& inputs);

// Merges dense networks of one shape into a wider network, which has all their units and the mean of their outputs.
Network mean_of(const std::vector<Network>& members);

}  // namespace tandem
