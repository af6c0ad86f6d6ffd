#include "model/regression_metrics.h"

#include <cmath>
#include <numeric>

#include "distributed/collectives.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {

RegressionTally::RegressionTally(Table targets, Cluster cluster)
    : targets_(std::move(targets)),
      cluster_(std::move(cluster)),
      means_(fit_scaling(targets_, Scale::standard, {}, {}, cluster_).offsets),
      errors_(means_.size()),
      variations_(means_.size()),
      shifts_(means_.size()) {}

void RegressionTally::add(Index first_row, const Matrix& predicted) {
  const std::vector<double> truth = targets_.read(first_row, first_row + predicted.rows()).to_vector<double>();
  const std::span<const double> answers = predicted.values<double>();
  for (std::size_t i = 0; i < truth.size(); ++i) {
    if (std::isnan(answers[i])) {
      ++unanswered_cells_;
      continue;
    }
    const std::size_t col = i % means_.size();
    shifts_[col] += truth[i] - means_[col];
    errors_[col] += (answers[i] - truth[i]) * (answers[i] - truth[i]);
    variations_[col] += (means_[col] - truth[i]) * (means_[col] - truth[i]);
  }
}

Score RegressionTally::score() const {
  const std::vector<double> errors = all_reduce_sum(cluster_, errors_);
  std::vector<double> variations = all_reduce_sum(cluster_, variations_);
  const std::vector<double> shifts = all_reduce_sum(cluster_, shifts_);
  const Index rows = cluster_.sum(targets_.rows());
  const Index unanswered = cluster_.sum(unanswered_cells_) / targets_.cols();
  if (unanswered == rows) return {.rows = rows, .rows_without_neighbors = unanswered};
  const auto answered = static_cast<double>(rows - unanswered);
  double r2 = 0;
  for (std::size_t col = 0; col < means_.size(); ++col) {
    // The rows that have a prediction have a mean of their own.
    if (unanswered > 0) {
      const double about_own = variations[col] - shifts[col] * shifts[col] / answered;
      variations[col] = about_own > 0x1p-40 * variations[col] ? about_own : 0;
    }
    // As in scikit-learn, a constant target scores 1 if it is met exactly, and 0 otherwise.
    r2 += variations[col] > 0 ? 1 - errors[col] / variations[col] : static_cast<double>(errors[col] == 0);
  }
  const double error = std::accumulate(errors.begin(), errors.end(), 0.0);
  return {.rows = rows,
          .rows_without_neighbors = unanswered,
          .r2 = r2 / static_cast<double>(targets_.cols()),
          .rmse = std::sqrt(error / (answered * static_cast<double>(targets_.cols())))};
}

}  // namespace tandem
