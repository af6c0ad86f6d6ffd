#pragma once

#include "matrix/operations/symmetric.h"

namespace tandem {

// factor_cholesky() for the system that load() fills, with `ridge` on its diagonal. The ridge grows while rounding
// leaves the system indefinite.
template <class Load>
void factor_with_ridge(const Matrix& system, double& ridge, const ShouldContinue& should_continue, const Load& load) {
  for (const Index size = system.cols(); should_continue(); ridge *= 10) {
    load();
    add_to_diagonal(system.slice(0, size), ridge);
    factor_cholesky(system, should_continue);
    if (system.at(size - 1, size - 1) > 0 || !(ridge < 1)) return;
  }
}

}  // namespace tandem
