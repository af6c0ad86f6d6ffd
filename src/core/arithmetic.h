#pragma once

#include "tandem/core/types.h"

namespace tandem {

constexpr Index ceil_div(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return ceil_div(count, unit) * unit; }
// Converts a size that is known to fit to the int that kernels and BLAS take.
constexpr int narrow(Index size) { return static_cast<int>(size); }

}  // namespace tandem
