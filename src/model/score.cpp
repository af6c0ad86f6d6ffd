#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "distributed/collectives.h"
#include "model/model.h"
#include "model/preprocess/labels.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

Score score_classifier(const ModelState& model, const Examples& examples, const ProgressCallback& progress,
                       const Cluster& cluster) {
  const std::vector<Index> truth = encode_labels(examples.targets, model.preprocessor.labels);
  Index correct = 0;
  Index unanswered = 0;
  predict_blocks(model, examples.features, {.progress = progress}, [&](Index row, const Predictions& block) {
    unanswered += count_unanswered(block);
    for (const Index predicted : block.values.values<Index>()) {
      const Index label = truth[row++];
      correct += predicted == label && label != unknown_label ? 1 : 0;
    }
  });
  const Index rows = cluster.sum(std::ssize(truth));
  return {.rows = rows,
          .rows_without_neighbors = cluster.sum(unanswered),
          .accuracy = static_cast<double>(cluster.sum(correct)) / static_cast<double>(rows),
          .unknown_labels = cluster.sum(std::ranges::count(truth, unknown_label))};
}

Score score_regressor(const ModelState& model, const Examples& examples, const ProgressCallback& progress,
                      const Cluster& cluster) {
  const Table& targets = examples.targets;
  const std::vector<double> means = fit_scaling(targets, Scale::standard, {}, {}, cluster).offsets;
  std::vector<double> errors(means.size());      // For each target, the sum of squared errors.
  std::vector<double> variations(means.size());  // For each target, the sum of squares about its mean.
  std::vector<double> shifts(means.size());      // For each target, the sum of differences from its mean.
  Index unanswered = 0;
  predict_blocks(model, examples.features, {.progress = progress}, [&](Index row, const Predictions& block) {
    const std::vector<double> truth = targets.read(row, row + block.values.rows()).to_vector<double>();
    const std::span<const double> predicted = block.values.values<double>();
    unanswered += count_unanswered(block);
    for (std::size_t i = 0; i < truth.size(); ++i) {
      if (std::isnan(predicted[i])) continue;
      const std::size_t col = i % means.size();
      shifts[col] += truth[i] - means[col];
      errors[col] += (predicted[i] - truth[i]) * (predicted[i] - truth[i]);
      variations[col] += (means[col] - truth[i]) * (means[col] - truth[i]);
    }
  });

  errors = all_reduce_sum(cluster, errors);
  variations = all_reduce_sum(cluster, variations);
  const Index rows = cluster.sum(targets.rows());
  shifts = all_reduce_sum(cluster, shifts);
  unanswered = cluster.sum(unanswered);
  if (unanswered == rows) fail<DataError>("{}: no row has a neighbour within the radius", examples.features.source());
  const auto answered = static_cast<double>(rows - unanswered);
  double r2 = 0;
  for (std::size_t col = 0; col < means.size(); ++col) {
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
          .r2 = r2 / static_cast<double>(targets.cols()),
          .rmse = std::sqrt(error / (answered * static_cast<double>(targets.cols())))};
}

}  // namespace

Score score_of(const ModelState& model, const Examples& examples, const ProgressCallback& progress,
               const Cluster& cluster) {
  return (model.preprocessor.task == Task::classify ? score_classifier : score_regressor)(model, examples, progress,
                                                                                          cluster);
}

Score Model::evaluate(const Examples& examples, const ProgressCallback& progress, const Cluster& cluster) const {
  const ProfilePhase phase("evaluate");
  return together(cluster, [&] {
    return score_of(*state_, match_examples(examples, state_->preprocessor, cluster), progress, cluster);
  });
}

}  // namespace tandem
