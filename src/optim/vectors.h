#pragma once

// Arithmetic on whole parameter vectors, for the solvers that the host drives.

#include <cmath>
#include <numeric>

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

}  // namespace tandem
