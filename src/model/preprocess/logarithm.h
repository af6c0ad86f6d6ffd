#pragma once

// The logarithm that Scaling::log_floors describes. A floor of 0 stands for no logarithm at all.

#include <cmath>

#include "tandem/model/scaling.h"

namespace tandem {

inline double log_floor(const Scaling& scaling, Index col) {
  return scaling.log_floors.empty() ? 0 : scaling.log_floors[col];
}

inline double floored_log(double x, double floor) {
  return floor == 0 ? x : x < floor ? std::log(floor) + (x / floor - 1) : std::log(x);
}

inline double floored_log_slope(double x, double floor) { return floor == 0 ? 1 : 1 / std::max(x, floor); }

// A target's logarithm is undone without its tangent, so that every prediction is positive.
inline double unscaled_target(double scaled, const Scaling& scaling, Index col) {
  const double value = scaled * scaling.divisors[col] + scaling.offsets[col];
  return log_floor(scaling, col) > 0 ? std::exp(value) : value;
}

}  // namespace tandem
