#pragma once

#include <numbers>

namespace tandem {

// GELU is z * sigmoid(z * (gelu_linear + gelu_cubic * z^2)), which equals its form with tanh.
constexpr double gelu_linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715 * gelu_linear;

}  // namespace tandem
