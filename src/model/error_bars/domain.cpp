#include "model/error_bars/domain.h"

#include <algorithm>
#include <cmath>

#include "tandem/neighbors/index.h"

namespace tandem {
namespace {

// The distances to the `k` nearest references, as [row][k].
std::vector<double> reference_distances(const Domain& domain, const Matrix& points, Index k) {
  const Matrix references(std::ssize(domain.references) / domain.cols(), domain.cols(), domain.references);
  const NeighborIndex index(references.to(Dtype::float64), {.code_columns = domain.code_columns});
  return index.search(points, k).distances.to_vector<double>();
}

std::vector<Location> with_radii(const Domain& domain, const Matrix& points) {
  std::vector<double> counts(domain.cols(), 1);
  for (const Index col : domain.code_columns) counts[col] = 0;
  std::vector<Location> locations(points.rows());
  for (const double* value = points.values<double>().data(); Location & location : locations) {
    double squares = 0;
    for (Index col = 0; col < domain.cols(); ++col, ++value) squares += counts[col] * *value * *value;
    location.radius = std::sqrt(squares);
  }
  return locations;
}

}  // namespace

// Squashing and logarithms shorten the distance of a far value, so its excess counts too.
double remoteness(const Domain& domain, const Location& location) {
  return std::max(location.distance - domain.usual_distance, 2 * location.excess * horizon(domain));
}

Matrix points_of(const Domain& domain, const Matrix& scaled) {
  constexpr double limit = 1e30;  // Within float32's range.
  Matrix points = scaled.to(Device()).to(Dtype::float64).clone();
  for (Index at = 0; double& value : points.values<double>())
    value = static_cast<float>(std::clamp(value * domain.factors[at++ % domain.cols()], -limit, limit));
  return points;
}

std::vector<Location> locate_new_rows(const Domain& domain, const Matrix& unscaled, const Matrix& scaled) {
  if (scaled.rows() == 0) return {};
  const Matrix points = points_of(domain, scaled);
  const std::vector<double> distances = reference_distances(domain, points, 1);
  std::vector<Location> locations = with_radii(domain, points);
  const double* value = unscaled.values<double>().data();
  for (std::size_t row = 0; Location & location : locations) {
    location.distance = distances[row++];
    for (Index col = 0; col < domain.cols(); ++col, ++value) {
      const double beyond = std::max(domain.least[col] - *value, *value - domain.greatest[col]);
      location.excess = std::max(location.excess, beyond / domain.widths[col]);
    }
  }
  return locations;
}

std::vector<Location> locate_training_rows(const Domain& domain, const Matrix& points) {
  const Index k = std::min<Index>(2, std::ssize(domain.references) / domain.cols());
  const std::vector<double> distances = reference_distances(domain, points, k);
  std::vector<Location> locations = with_radii(domain, points);
  for (Index at = 0; Location & location : locations) {
    // A GPU's scaling may differ from the host's in float32's last bits.
    const bool is_own = distances[at] <= 1e-6 * (1 + location.radius);
    location.distance = distances[is_own ? at + k - 1 : at];
    at += k;
  }
  return locations;
}

}  // namespace tandem
