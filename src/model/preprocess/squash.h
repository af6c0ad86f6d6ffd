#pragma once

// The last step of Scale::robust. Values up to the knee pass as they are. Beyond it they bend, smoothly and in their
// order, towards knee + reach, so that no cell can give a network a huge input.

#include <algorithm>
#include <cmath>

namespace tandem {

constexpr double squash_knee = 2, squash_reach = 4;
static_assert(squash_knee >= 1, "a category's one-hot inputs must pass as they are, to agree with its codes");

// The bend is t / (1 + t / reach) for the excess t, in a form that takes an infinite t too.
inline double squash(double x) {
  const double excess = std::abs(x) - squash_knee;
  return excess > 0 ? std::copysign(squash_knee + squash_reach - squash_reach / (1 + excess / squash_reach), x) : x;
}

// The derivative of squash(), from its result.
inline double squash_slope(double squashed) {
  const double rest = 1 - std::max(std::abs(squashed) - squash_knee, 0.0) / squash_reach;
  return rest * rest;
}

}  // namespace tandem
