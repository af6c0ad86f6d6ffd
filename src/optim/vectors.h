#pragma once

// Arithmetic on whole parameter vectors, for the solvers that the host drives.

#include <cmath>

#include "optim/backend.h"
#include "tandem/matrix/operations.h"

namespace tandem {

// It waits for the device.
inline double dot(const Matrix& a, const Matrix& b) { return solver_backend(a).dot(a, b); }

inline double norm_of(const Matrix& vector) { return std::sqrt(dot(vector, vector)); }

// Of a loss's parts.
double total_of(const Matrix& parts);

// out = the sum of the parts + factor * vector.
inline void sum_parts(const Matrix& parts, double factor, const Matrix& vector, const Matrix& out) {
  solver_backend(out).sum_parts(parts, factor, vector, out);
}

}  // namespace tandem
