#pragma once

#include "nn/fused/pass.h"

namespace tandem {

// Each of the first two is one kernel, and null for a network too large for it.
std::unique_ptr<NetworkPass> make_register_pass(const PassShape& shape);
std::unique_ptr<NetworkPass> make_tile_pass(const PassShape& shape);

}  // namespace tandem
