#include "model/train/pack/between_levels.h"

#include <cmath>
#include <numeric>

#include "model/train/surrogate/grid.h"
#include "model/train/surrogate/rows.h"
#include "nn/network.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

// The weighted variance of the networks' outputs, as [row][output].
std::vector<double> variances_among_networks(const ModelState& blend, const Matrix& raw) {
  const Index width = blend.preprocessor.outputs();
  std::vector<double> means(raw.rows() * width), variances(means.size());
  run_networks(copy_on_host(blend.ensemble()),
               {read_all(*scaled(Table(raw), blend.preprocessor.scaling, blend.network().dtype()))},
               [&](std::size_t member, Index first_row, const Matrix& found) {
                 for (Index at = first_row * width; const double value : found.to_vector<double>()) {
                   means[at] += blend.shares[member] * value;
                   variances[at++] += blend.shares[member] * value * value;
                 }
               });
  for (std::size_t at = 0; at < means.size(); ++at)
    variances[at] = std::max(0.0, variances[at] - means[at] * means[at]);
  return variances;
}

}  // namespace

bool add_errors_between_levels(const ModelState& blend, const TrainingProblem& problem, const FoldedRows& rows,
                               const HeldOutLoss& loss, HeldOutputs& outputs) {
  const bool has_codes = rows.inputs.cols() != rows.preprocessor.inputs();
  if (rows.preprocessor.task != Task::regress || blend.loss == Loss::poisson || problem.validation || has_codes)
    return false;
  const Cluster& cluster = problem.training.data.cluster;
  constexpr Index most_probed_rows = 512;
  std::vector<Index> probed = rows.scored_in(0, std::ssize(rows.folds));
  probed.resize(std::min(std::ssize(probed), most_probed_rows));
  const Matrix between =
      rows_between_levels(fetch_samples(problem, rows, probed).inputs, most_probed_rows, problem.plan.ensemble.seed);
  if (between.empty()) return false;

  const std::vector<double> variances = broadcast(cluster, variances_among_networks(blend, between));
  const double variance = std::accumulate(variances.begin(), variances.end(), 0.0) / between.rows();
  // On real rows the networks differ by less than their errors.
  if (!broadcast(cluster, variance > 4 * loss(outputs))) return false;
  const std::span<const double> targets = loss.targets().values<double>();
  for (std::size_t at = 0; at < outputs.size(); ++at) {
    const double gap_between_two = std::sqrt(2 * variances[at % variances.size()]);
    outputs[at] = targets[at] + error_with_gap(outputs[at] - targets[at], gap_between_two);
  }
  return true;
}

}  // namespace tandem
