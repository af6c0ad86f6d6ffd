#pragma once

// The solvers' arithmetic on the host: on whole parameter vectors, and for keeping within range and precision.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "matrix/matrix.h"
#include "optim/backend.h"
#include "tandem/matrix/operations.h"

namespace tandem {

// The inner product. The host waits for the device.
inline double dot(const Matrix& a, const Matrix& b) { return solver_backend(a).dot(a, b); }

inline double norm_of(const Matrix& vector) { return std::sqrt(dot(vector, vector)); }

inline double largest_magnitude(const Matrix& values) {
  const auto [least, most] = std::ranges::minmax(values.to_vector<double>());
  return std::max(-least, most);
}

// Sums the parts of a loss, in float64 on the host.
inline double total_of(const Matrix& parts) {
  const std::vector<double> values = parts.to_vector<double>();
  return std::accumulate(values.begin(), values.end(), 0.0);
}

inline Matrix copy_on_host(const Matrix& matrix) { return matrix.device().is_cpu() ? matrix.clone() : on_host(matrix); }

// out = the sum of the parts + factor * vector.
inline void sum_parts(const Matrix& parts, double factor, const Matrix& vector, const Matrix& out) {
  solver_backend(out).sum_parts(parts, factor, vector, out);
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
