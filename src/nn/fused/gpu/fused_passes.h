#pragma once

#include "nn/fused/pass.h"

namespace tandem {

// Passes that are one kernel, compiled for the network's layers. Each returns null for a network too large for it.
std::unique_ptr<NetworkPass> make_register_pass(const PassShape& shape);
std::unique_ptr<NetworkPass> make_tile_pass(const PassShape& shape);

}  // namespace tandem
