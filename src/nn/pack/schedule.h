#pragma once

// What the default trainings multiply AdamW's rate by.

#include <algorithm>
#include <cmath>

#include "tandem/core/types.h"

namespace tandem {

// The share of its steps that a run has behind it, in the middle of this one.
inline double share_of_steps(Index step, Index steps) {
  return (static_cast<double>(step) + 0.5) / static_cast<double>(steps);
}

// It rises for the share `warm_up` of the steps, and then falls to zero in a straight line.
inline double rate_factor(Index step, Index steps, double warm_up) {
  const double time = share_of_steps(step, steps);
  return std::min(time / warm_up, (1 - time) / (1 - warm_up));
}

// Adam's correction for its moments' start at zero. `step` counts from 0.
inline double adam_correction(Index step, double beta1, double beta2) {
  const auto steps = static_cast<double>(step + 1);
  return std::sqrt(1 - std::pow(beta2, steps)) / (1 - std::pow(beta1, steps));
}

}  // namespace tandem
