#pragma once

#include "device/launch.h"
#include "optim/backend.h"

namespace tandem {

// The number of work-items that share each column of the parts in parts.cl, chosen so that each sums about four parts.
inline int helpers_for(const Matrix& parts) {
  return static_cast<int>(
      std::bit_floor<std::uint64_t>(std::clamp<Index>(parts.rows() / 4, 1, group_size / fewest_weights_per_group)));
}

}  // namespace tandem
