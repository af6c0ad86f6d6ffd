#pragma once

// A pack's members as ordinary networks, and back.

#include "nn/pack/pack.h"
#include "tandem/nn/network.h"

namespace tandem {

// The network, in float64 on the CPU, that computes what the member does with these weights. It takes a one-hot input for
// each category. The features' scales are folded into its first dense layer.
Network network_of(const Matrix& weights, const PackLayout& layout, const PackMember& member);
// The reverse. Throws DataError unless the network has the member's layers.
std::vector<double> pack_weights_of(const Network& network, const PackLayout& layout, const PackMember& member);

// Sets `has_waves` for each column that has waves in the network.
void mark_waves_of(const Network& network, std::vector<PackColumn>& columns);

// A copy of a network whose last layer is linear, with its outputs multiplied by `factor`.
Network with_outputs_times(const Network& network, double factor);

}  // namespace tandem
