#pragma once

// Factors F for which the Mahalanobis distance of a difference d, as a row, is the length of d F. Every matrix here is
// [cols][cols]. Plain loops do the work, since the bits of a BLAS depend on the machine.

#include <variant>
#include <vector>

#include "tandem/matrix/matrix.h"

namespace tandem {

// The first column that has no variance left once the columns before it are known.
struct DependentColumn {
  Index col;
};

// The factors for a covariance, of which the lower triangle is read.
std::variant<std::vector<double>, DependentColumn> factors_of_covariance(std::vector<double> covariance, Index cols);

// The factors for a covariance that the user gave, or for its inverse, which may be singular. Both throw OptionError if
// the matrix is not symmetric and positive, but for rounding.
std::vector<double> factors_of_given_covariance(const std::vector<double>& covariance, Index cols);
std::vector<double> factors_of_given_inverse(const std::vector<double>& inverse, Index cols);

}  // namespace tandem
