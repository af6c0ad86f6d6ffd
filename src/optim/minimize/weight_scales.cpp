#include "optim/minimize/weight_scales.h"

#include <algorithm>
#include <cmath>

#include "tandem/matrix/operations.h"

namespace tandem {

WeightScales::WeightScales(const Matrix& weights, SolverRun& run)
    : sizes_(1, weights.cols(), Dtype::float64), factors_(weights.create()) {
  fill(sizes_, 0);
  run.checkpoint_as("weight_sizes", sizes_);
  run.checkpoint_as("reach", reach_);
}

bool WeightScales::is_incomplete() const { return std::ranges::count(sizes_.values<double>(), 0.0) > 0; }

void WeightScales::update(const Matrix& weights, const std::vector<double>& columns, double loss) {
  const std::vector<double> values = weights.to_vector<double>();
  if (reach_ == 0) {
    for (std::size_t i = 0; i < columns.size(); ++i) reach_ = std::max(reach_, columns[i] * std::abs(values[i]));
    // Weights at or near zero say nothing of their sizes, but the residuals say how far there is to go.
    if (const double residuals = std::sqrt(2 * std::abs(loss)); reach_ < residuals / 1024) reach_ = residuals;
    if (reach_ == 0) reach_ = 1;
  }
  const double negligible = std::pow(epsilon_of(weights.dtype()), 0.75);
  const std::span<double> sizes = sizes_.values<double>();
  std::vector<double> factors(sizes.size());
  length_ = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    // A weight that starts at zero, or all but, is given the size at which it would matter as much as any.
    if (sizes[i] == 0 && columns[i] > 0 && std::abs(values[i]) < negligible * reach_ / columns[i]) {
      sizes[i] = reach_ / columns[i];
    }
    sizes[i] = std::max(sizes[i], std::abs(values[i]));
    factors[i] = sizes[i] / reach_;
    if (factors[i] > 0) length_ = std::hypot(length_, values[i] / factors[i]);
  }
  factors_.copy_from(Matrix(1, factors_.cols(), factors).to(factors_.dtype()));
}

}  // namespace tandem
