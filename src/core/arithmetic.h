#pragma once

#include <cfloat>

#include "tandem/core/types.h"

namespace tandem {

constexpr Index ceil_div(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return ceil_div(count, unit) * unit; }
// Converts a size that is known to fit to the int that kernels and BLAS take.
constexpr int narrow(Index size) { return static_cast<int>(size); }

// The limits of float32 and float64.
constexpr double machine_epsilon(Dtype dtype) { return dtype == Dtype::float32 ? FLT_EPSILON : DBL_EPSILON; }
constexpr double unit_roundoff(Dtype dtype) { return machine_epsilon(dtype) / 2; }
constexpr double least_normal(Dtype dtype) { return dtype == Dtype::float32 ? FLT_MIN : DBL_MIN; }
constexpr double greatest_finite(Dtype dtype) { return dtype == Dtype::float32 ? FLT_MAX : DBL_MAX; }

}  // namespace tandem
