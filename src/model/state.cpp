// Models that answer by their nearest neighbours, and the outputs of either kind of model.

#include "model/estimators.h"

#include "core/fail.h"
#include "model/preprocess/labels.h"
#include "tandem/io/internal/choose.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/scaling.h"
#include "tandem/model/internal/train.h"

namespace tandem {

Model neighbor_model(const SavedIndex& saved, const Table& targets, Task task, Index k, Weights weights) {
  const NeighborIndex& index = saved.index;
  if (targets.rows() != index.rows()) {
    fail<ShapeError>("there are {} targets for {} rows", targets.rows(), index.rows());
  }
  if (k < 1) fail<OptionError>("k must be at least 1, not {}", k);
  if (k > index.rows()) fail<ShapeError>("k is {} but there are only {} rows", k, index.rows());
  Preprocessor preprocessor{task, saved.features, column_keys(targets), saved.scaling};
  preprocessor.encoding = {.categories = saved.categories, .can_fill = false};
  Matrix values;
  if (task == Task::classify) {
    preprocessor.labels = find_labels(targets);
    values = Matrix(targets.rows(), 1, encode_labels(targets, preprocessor.labels));
  } else {
    preprocessor.target_scaling = fit_scaling(targets, Scale::none);
    values = read_all(targets);
  }
  // Shares of the vote are probabilities as they stand, like the outputs of a network trained by squared error.
  return Model({std::move(preprocessor), Loss::squared,
                NeighborEstimator{index, values.to(Dtype::float64).clone(), k, weights}});
}

Matrix Ensemble::operator()(const Matrix& inputs) const {
  Matrix mean = members_.front()(inputs);
  for (std::size_t i = 1; i < members_.size(); ++i) {
    const double share = 1 / static_cast<double>(i + 1);
    add(mean, members_[i](inputs), mean, 1 - share, share);
  }
  return mean;
}

// Some training row lies within a deviation of the mean. If no float32 does, those rows were finer than float32.
void require_enough_digits(const Preprocessor& preprocessor, Dtype given) {
  const Scaling& scaling = preprocessor.scaling;
  if (given != Dtype::float32 || scaling.scale != Scale::standard) return;
  for (std::size_t i = 0; i < scaling.offsets.size(); ++i) {
    const double mean = scaling.offsets[i];
    if (std::abs(static_cast<float>(mean) - mean) <= 2 * scaling.divisors[i]) continue;
    fail<DataError>(
        "input {} of the model varied by {:.2g} around {:g} in training, which float32 cannot show; give float64", i,
        scaling.divisors[i], mean);
  }
}

Matrix outputs_of(const ModelState& model, const Table& features) {
  return model
      .ensemble()(read_all(*scaled(model.arranged(features), model.preprocessor.scaling, model.network().dtype())))
      .to(Dtype::float64);
}

Matrix neighbor_outputs(const ModelState& model, const Table& features, bool picks_class,
                        const ProgressCallback& progress) {
  const Preprocessor& preprocessor = model.preprocessor;
  const auto& [index, targets, k, weights] = std::get<NeighborEstimator>(model.estimator);
  const SavedIndex saved{index, preprocessor.features, preprocessor.scaling, {}, preprocessor.encoding.categories};
  const auto queries = saved.queries(features);
  const EstimateOptions options{.k = k, .weights = weights, .progress = progress};
  if (preprocessor.task != Task::classify) return neighbor_means(index, *queries, targets, options);
  return (picks_class ? neighbor_classes : neighbor_votes)(index, *queries, targets, preprocessor.outputs(), options);
}

}  // namespace tandem
