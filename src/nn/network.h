#pragma once

#include "tandem/nn/network.h"

namespace tandem {

// Merges dense networks of one shape into a wider network, which has all their units and the mean of their outputs.
Network mean_of(const std::vector<Network>& members);

}  // namespace tandem
