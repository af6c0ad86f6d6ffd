#pragma once

#include <functional>
#include <optional>

#include "nn/coded/coding.h"
#include "nn/fused/pass.h"
#include "tandem/nn/network.h"

namespace tandem {

// Checks that the network can take the inputs. Returns their coding on its device, or nothing if they hold no codes.
std::optional<Coding> coding_for(const Network& network, const CodedInputs& inputs);

// The fused pass of a network that takes no images, or null for a Gauss-Newton product that no fused kernel can do.
std::unique_ptr<NetworkPass> make_pass(const Network& network, PassKind kind, Index rows,
                                       const std::optional<Coding>& coding, const RowLoss& loss = {},
                                       Index members = 1);

// Runs networks that have the same inputs, dtype and device, and copies each block of rows to that device only once.
// For each block, `take` gets each network's position in turn, the block's first row, and the outputs on that device.
// Inputs without codes need only their values.
void run_networks(const std::vector<Network>& networks, const CodedInputs& inputs,
                  const std::function<void(std::size_t, Index, const Matrix&)>& take);

// Merges dense networks of one shape into a wider network, which has all their units and the mean of their outputs.
// `shares` are their weights in that mean.
Network mean_of(const std::vector<Network>& members, const std::vector<double>& shares);

}  // namespace tandem
