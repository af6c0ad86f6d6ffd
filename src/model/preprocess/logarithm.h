#pragma once

// The slope and the inverse of the logarithm that Scaling::log_floors describes.

#include <algorithm>
#include <cmath>

#include "tandem/model/internal/scaling.h"

namespace tandem {

inline double floored_log_slope(double x, double floor) { return floor == 0 ? 1 : 1 / std::max(x, floor); }

// The value of a feature that is scaled to `scaled`, before any squashing.
inline double unscaled_feature(double scaled, const Scaling& scaling, Index col) {
  const double value = scaled * scaling.divisors[col] + scaling.offsets[col], floor = log_floor(scaling, col);
  return floor == 0 ? value : value < std::log(floor) ? floor * (1 + value - std::log(floor)) : std::exp(value);
}

// A target's logarithm is undone without its tangent, so that every prediction is positive.
inline double unscaled_target(double scaled, const Scaling& scaling, Index col) {
  const double value = scaled * scaling.divisors[col] + scaling.offsets[col];
  return log_floor(scaling, col) > 0 ? std::exp(value) : value;
}

}  // namespace tandem
