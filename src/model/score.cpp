#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "distributed/collectives.h"
#include "model/class_metrics.h"
#include "model/model.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/labels.h"
#include "model/regression_metrics.h"
#include "tandem/core/profile.h"
#include "tandem/model/internal/saved_index.h"
#include "tandem/neighbors/internal/estimates.h"

namespace tandem {
namespace {

// A list of the one label, or of none if it is negative.
std::span<const Index> list_of_label(const Index& label) { return {&label, label < 0 ? 0U : 1U}; }

void visit_network_answers(const ModelState& model, const Table& features, const std::vector<Index>& truth,
                           const ProgressCallback& progress, const ClassifiedRowVisitor& visit) {
  std::vector<Index> all(model.preprocessor.outputs());
  std::iota(all.begin(), all.end(), 0);
  predict_blocks(model, features, {true, progress}, [&](Index first, const Predictions& block) {
    const std::span<const double> probabilities = block.probabilities.values<double>();
    for (Index row = 0; const Index& winner : block.values.values<Index>()) {
      visit({list_of_label(truth[first + row]), list_of_label(winner), all,
             probabilities.subspan(row * all.size(), all.size())});
      ++row;
    }
  });
}

// A knn model's probabilities are 0 for all labels but its neighbours', however many labels there are.
void visit_neighbor_votes(const ModelState& model, const Table& features, const std::vector<Index>& truth,
                          const ProgressCallback& progress, const ClassifiedRowVisitor& visit) {
  const ProfilePhase phase("predict");
  const Preprocessor& preprocessor = model.preprocessor;
  const auto& knn = std::get<NeighborEstimator>(model.estimator);
  require_enough_digits(preprocessor.scaling, features.dtype());
  for_each_block(features.rows(), knn.index.cols(), "predicting", progress, [&](Index begin, Index end) {
    if (begin == end) return;
    const ProgressCallback within_block = [&](const Progress& now) {
      return progress({"predicting", begin + now.done, features.rows()});
    };
    const EstimateOptions options{.k = knn.radius && knn.k == 0 ? std::nullopt : std::optional(knn.k),
                                  .weights = knn.weights,
                                  .progress = progress ? within_block : nullptr,
                                  .radius = knn.radius};
    const VoteVisitor take = [&](Index query, std::span<const Index> labels, std::span<const double> shares) {
      const Index winner = labels.empty() ? -1 : labels[std::ranges::max_element(shares) - shares.begin()];
      visit({list_of_label(truth[begin + query]), list_of_label(winner), labels, shares});
    };
    const auto vote = [&] {
      for_each_vote(knn.index, *queries_by_position({knn.index, preprocessor}, features.slice(begin, end)), knn.targets,
                    preprocessor.outputs(), options, take);
    };
    reporting_all_problems(features.source(), vote, [&](Problems& problems) {
      find_feature_problems(features.slice(begin, features.rows()), preprocessor.encoding, gaps_of(preprocessor),
                            problems);
    });
  });
}

Score score_regressor(const ModelState& model, const Examples& examples, const ProgressCallback& progress,
                      const Cluster& cluster) {
  RegressionTally tally(examples.targets, cluster);
  predict_blocks(model, examples.features, {.progress = progress},
                 [&](Index row, const Predictions& block) { tally.add(row, block.values); });
  Score score = tally.score();
  if (!score.r2) fail<DataError>("{}: no row has a neighbour within the radius", examples.features.source());
  return score;
}

// Needs no probabilities.
double accuracy_of(const ModelState& model, const Examples& examples) {
  const Preprocessor& preprocessor = model.preprocessor;
  const std::vector<Index> truth = preprocessor.is_multilabel() ? read_indicators(examples.targets).to_vector<Index>()
                                                                : encode_labels(examples.targets, preprocessor.labels);
  const Index width = examples.targets.cols();
  Index right = 0;
  predict_blocks(model, examples.features, {}, [&](Index first, const Predictions& block) {
    const std::span<const Index> predicted = block.values.values<Index>();
    for (Index row = 0; row < block.values.rows(); ++row) {
      const std::span<const Index> own = std::span(truth).subspan((first + row) * width, width);
      right += own[0] != unknown_label && std::ranges::equal(own, predicted.subspan(row * width, width)) ? 1 : 0;
    }
  });
  return static_cast<double>(right) / static_cast<double>(examples.targets.rows());
}

}  // namespace

ClassifiedRows classified_rows(const ModelState& model, const Examples& examples, const ProgressCallback& progress) {
  ClassifiedRows rows(model.preprocessor);
  if (rows.is_multilabel) {
    const Matrix truth = read_indicators(examples.targets);
    count_ones(truth, rows.frequencies);
    rows.for_each = [&model, features = examples.features, truth, progress](const ClassifiedRowVisitor& visit) {
      predict_blocks(model, features, {true, progress}, [&](Index first, const Predictions& block) {
        visit_indicated_rows(truth.slice(first, first + block.values.rows()), block.values.to(Dtype::float64),
                             block.probabilities, visit);
      });
    };
    return rows;
  }
  std::vector<Index> truth = encode_labels(examples.targets, model.preprocessor.labels);
  for (const Index label : truth) {
    if (label != unknown_label) ++rows.frequencies[label];
  }
  const auto visit_all =
      std::holds_alternative<Ensemble>(model.estimator) ? visit_network_answers : visit_neighbor_votes;
  rows.for_each = [&model, features = examples.features, truth = std::move(truth), progress, visit_all](
                      const ClassifiedRowVisitor& visit) { visit_all(model, features, truth, progress, visit); };
  return rows;
}

double merit_of(const ModelState& model, const Examples& examples) {
  return model.preprocessor.task == Task::classify ? accuracy_of(model, examples)
                                                   : score_regressor(model, examples, {}, {}).r2.value_or(0);
}

Score Model::evaluate(const Examples& examples, const ProgressCallback& progress, const Cluster& cluster) const {
  const ProfilePhase phase("evaluate");
  return together(cluster, [&] {
    const Examples matched = match_examples(examples, state_->preprocessor, cluster);
    return task() == Task::classify ? score_classes(classified_rows(*state_, matched, progress), cluster)
                                    : score_regressor(*state_, matched, progress, cluster);
  });
}

}  // namespace tandem
