#pragma once

// How the solvers keep within the range and the precision of the weights' type.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tandem/core/types.h"

namespace tandem {

inline double machine_epsilon(Dtype dtype) { return dtype == Dtype::float32 ? 0x1p-23 : 0x1p-52; }

// Raises a positive value as far as is needed for it not to underflow in `dtype`.
inline double at_least_normal(double value, Dtype dtype) {
  return dtype == Dtype::float32 ? std::max<double>(value, std::numeric_limits<float>::min()) : value;
}

// The divisor for an objective whose loss and gradient reach `size`: a power of two near it, so that division is exact.
// From 2^-20 to 2^20 the divisor is 1, so that published constants mean what they do in other libraries.
inline double loss_scale_for(double size) {
  return std::isnormal(size) && std::abs(std::logb(size)) > 20 ? std::exp2(std::logb(size)) : 1;
}

struct TrialStep {
  double predicted_decrease, length;  // The decrease of the loss is predicted from the slope alone.

  // Whether the step is too small for the precision to show a decrease.
  bool is_lost_in_rounding(double loss, double weights_length, Dtype dtype) const {
    const double noise = 16 * machine_epsilon(dtype);
    return predicted_decrease <= noise * std::abs(loss) || length <= noise * weights_length;
  }
};

}  // namespace tandem
