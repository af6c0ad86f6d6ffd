#include "neighbors/metric/whitening.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/fail.h"

namespace tandem {
namespace {

// A pivot below this share of its diagonal entry is rounding.
constexpr double least_pivot = 0x1p-40;
// The rounding that a computed inverse may have in any entry, as a share of its greatest.
constexpr double inverse_noise = 0x1p-30;

// The root of each diagonal entry. Dividing by these makes the tests below independent of the columns' units.
std::vector<double> diagonal_roots(const std::vector<double>& matrix, Index cols) {
  std::vector<double> roots(cols);
  for (Index col = 0; col < cols; ++col) roots[col] = std::sqrt(std::abs(matrix[col * cols + col]));
  return roots;
}

// A distance depends only on the mean of a matrix and its transpose, but a great difference shows a wrong matrix.
std::vector<double> symmetrised(std::vector<double> matrix, Index cols, std::string_view name) {
  const std::vector<double> roots = diagonal_roots(matrix, cols);
  const double greatest = std::ranges::max(roots);
  for (Index row = 0; row < cols; ++row) {
    for (Index col = 0; col < row; ++col) {
      double& below = matrix[row * cols + col];
      double& above = matrix[col * cols + row];
      if (std::abs(below - above) > std::max(0x1p-10 * roots[row] * roots[col], inverse_noise * greatest * greatest)) {
        fail<OptionError>("the {} is not symmetric: it has {:g} in row {}, column {}, and {:g} opposite", name, below,
                          row, col, above);
      }
      below = above = below + (above - below) / 2;
    }
  }
  return matrix;
}

// Cholesky's factorisation with pivoting, which ends at the matrix's rank (Higham 1990). It gives nothing if what is
// left then, in the columns' `units`, exceeds `slack`.
std::optional<std::vector<double>> semidefinite_factors(std::vector<double> rest, const std::vector<double>& units,
                                                        double slack) {
  const Index cols = std::ssize(units);
  for (Index at = 0; at < cols * cols; ++at) {
    if (rest[at] != 0) rest[at] = rest[at] / units[at / cols] / units[at % cols];
  }
  std::vector<double> factors(rest.size());
  for (Index rank = 0; rank < cols; ++rank) {
    Index pivot = 0;
    for (Index col = 1; col < cols; ++col) {
      if (rest[col * cols + col] > rest[pivot * cols + pivot]) pivot = col;
    }
    std::vector<double> line(rest.begin() + pivot * cols, rest.begin() + (pivot + 1) * cols);
    // No entry of a semidefinite matrix exceeds the greatest on its diagonal.
    const auto is_possible = [&](double entry) { return std::abs(entry) <= 2 * line[pivot]; };
    if (line[pivot] <= least_pivot || !std::ranges::all_of(line, is_possible)) break;
    const double root = std::sqrt(line[pivot]);
    for (double& entry : line) entry /= root;
    for (Index row = 0; row < cols; ++row) {
      factors[row * cols + rank] = line[row] * units[row];
      for (Index col = 0; col < cols; ++col) rest[row * cols + col] -= line[row] * line[col];
    }
  }
  if (!std::ranges::all_of(rest, [&](double entry) { return std::abs(entry) <= slack; })) return std::nullopt;
  return factors;
}

}  // namespace

// With covariance = L L', the factors are the transpose of L's inverse. Both triangles grow a row at a time.
std::variant<std::vector<double>, DependentColumn> factors_of_covariance(std::vector<double> covariance, Index cols) {
  std::vector<double> factors(covariance.size());
  for (Index row = 0; row < cols; ++row) {
    double* const lower = &covariance[row * cols];
    const double variance = lower[row];
    for (Index col = 0; col <= row; ++col) {
      const double* const earlier = &covariance[col * cols];
      for (Index i = 0; i < col; ++i) lower[col] -= lower[i] * earlier[i];
      if (col < row) lower[col] /= earlier[col];
    }
    if (!(lower[row] > least_pivot * std::abs(variance))) return DependentColumn{row};
    lower[row] = std::sqrt(lower[row]);
    for (Index col = 0; col <= row; ++col) {
      double sum = col == row ? 1 : 0;
      for (Index i = col; i < row; ++i) sum -= lower[i] * factors[col * cols + i];
      factors[col * cols + row] = sum / lower[row];
    }
  }
  return factors;
}

std::vector<double> factors_of_given_covariance(const std::vector<double>& covariance, Index cols) {
  auto factors = factors_of_covariance(symmetrised(covariance, cols, "covariance"), cols);
  if (const auto* dependent = std::get_if<DependentColumn>(&factors)) {
    fail<OptionError>(
        "the covariance is singular or not positive definite, from column {} on; leave that column out, or give a "
        "pseudo-inverse as the inverse covariance",
        dependent->col);
  }
  return std::get<std::vector<double>>(std::move(factors));
}

std::vector<double> factors_of_given_inverse(const std::vector<double>& inverse, Index cols) {
  const std::vector<double> matrix = symmetrised(inverse, cols, "inverse covariance");
  const std::vector<double> roots = diagonal_roots(matrix, cols);
  // The slack admits a singular matrix that was computed in float32.
  auto factors = semidefinite_factors(matrix, roots, 0x1p-16);
  // A pseudo-inverse has only rounding in a constant column's row, which is small beside the other columns alone.
  if (!factors) factors = semidefinite_factors(matrix, std::vector(cols, std::ranges::max(roots)), inverse_noise);
  if (!factors) fail<OptionError>("the inverse covariance is not positive semidefinite, so it gives no distance");
  if (std::ranges::max(roots) == 0) fail<OptionError>("the inverse covariance is all zeros");
  return *std::move(factors);
}

}  // namespace tandem
