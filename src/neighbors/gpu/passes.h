#pragma once

// The host's side of pass.cl and best.cl, which every kernel that finds the nearest rows includes.

#include "device/launch.h"
#include "neighbors/query/backend.h"

namespace tandem {

static_assert(tree_width == team_size);
// The bits of Pass::has.
constexpr int has_limits = 1, has_numbers = 2;

// Longer lists of the best would not fit local memory, so a larger k takes several passes.
inline Index most_per_pass(const SearchBlock& block) { return block.queries.dtype() == Dtype::float32 ? 1024 : 512; }

inline int slots_for(const SearchBlock& block) {
  const Index count = std::min(block.found.indices.cols(), most_per_pass(block));
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(ceil_div(count, team_size))));
}

// Adds the definitions that norms.cl needs.
inline Program with_norm(Program program, const KernelMetric& metric) {
  return program.define("IS_SQUARED_L2", int{metric.norm == Norm::squared_l2})
      .define("IS_L1", int{metric.norm == Norm::l1})
      .define("PERIODIC", int{!metric.periods.empty()})
      .define("HAS_CODES", int{metric.has_codes});
}

// Adds those that pass.cl needs too.
inline Program with_keys(Program program, const SearchBlock& block) {
  return with_norm(program.define("HAS_LIMITS", has_limits).define("HAS_NUMBERS", has_numbers), block.metric);
}

// Adds those that best.cl needs too.
inline Program with_pass(Program program, const SearchBlock& block) {
  // A list in registers is the faster up to two slots.
  const int slots = slots_for(block);
  const int pending = slots <= 8 ? 128 : 256;
  return with_keys(std::move(program), block).define("SLOTS", slots).define("PENDING", slots <= 2 ? 0 : pending);
}

// Runs a kernel whose last parameters are those of Pass.
template <class... Arguments>
void run_passes(const Kernel& kernel, Index teams, const SearchBlock& block, const Arguments&... arguments) {
  const Index k = block.found.indices.cols();
  const int has = (block.limits.empty() ? 0 : has_limits) + (block.numbers.empty() ? 0 : has_numbers);
  Index rank = 0;
  do {
    kernel(grid_of_teams(gpu_of(block.queries.device()), teams), arguments..., block.found.indices,
           block.found.distances, k, rank, static_cast<int>(std::min(most_per_pass(block), k - rank)), block.limit,
           block.limits, block.first_own_row, block.numbers, has);
    rank += most_per_pass(block);
  } while (rank < k);
}

}  // namespace tandem
