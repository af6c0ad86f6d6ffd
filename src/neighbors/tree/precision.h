#pragma once

// The limits of float32 and float64 that the searches' error bounds and range checks rest on.

#include <cfloat>
#include <cmath>

#include "tandem/core/types.h"

namespace tandem {

constexpr double unit_roundoff(Dtype dtype) { return dtype == Dtype::float32 ? 0x1p-24 : 0x1p-53; }
constexpr double least_normal(Dtype dtype) { return dtype == Dtype::float32 ? FLT_MIN : DBL_MIN; }
constexpr double greatest_finite(Dtype dtype) { return dtype == Dtype::float32 ? FLT_MAX : DBL_MAX; }

// The greatest magnitude whose keys cannot overflow. A gap is at most twice it, and half the range is for rounding.
inline double largest_coordinate(Dtype dtype, Index cols) {
  const double largest = std::sqrt(greatest_finite(dtype) / (8.0 * static_cast<double>(cols)));
  return dtype == Dtype::float32 ? static_cast<float>(largest) : largest;
}

}  // namespace tandem
