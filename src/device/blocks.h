#pragma once

// For launching kernels that use dialect/block.cl.

#include "device/hardware/gpu.h"

namespace tandem {

constexpr Index block_side = 32;
constexpr Index block_depth = 16;
constexpr int teams_per_block_group = 4;

inline Grid grid_of_blocks(Index teams) {
  return {ceil_div(teams, teams_per_block_group), teams_per_block_group * team_size};
}

}  // namespace tandem
