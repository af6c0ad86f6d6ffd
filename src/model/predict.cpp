#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.h"
#include "core/random.h"
#include "core/threads.h"
#include "io/bytes/text.h"
#include "model/model.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/features.h"
#include "model/preprocess/logarithm.h"
#include "model/preprocess/moments.h"
#include "tandem/core/internal/warning.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/choose.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/saved_index.h"
#include "tandem/model/saved_index.h"

namespace tandem {
namespace {

// A knn classifier can find the winning label without a share of the vote for every label, which saves memory.
bool needs_only_winner(const ModelState& model, const PredictOptions& options) {
  return std::holds_alternative<NeighborEstimator>(model.estimator) && model.preprocessor.task == Task::classify &&
         !options.probabilities;
}

// On the CPU: the networks' outputs or the neighbours' means or votes in float64, or only the winner in int64.
Matrix raw_outputs(const ModelState& model, const Table& features, const PredictOptions& options) {
  const Preprocessor& preprocessor = model.preprocessor;
  if (features.rows() == 0) return {0, preprocessor.outputs(), Dtype::float64};
  if (std::holds_alternative<Ensemble>(model.estimator)) {
    return model.mean_outputs(model.network_inputs(features)).to(Dtype::float64);
  }
  const auto& [index, targets, k, weights, radius] = std::get<NeighborEstimator>(model.estimator);
  const auto queries = queries_by_position({index, preprocessor}, features);
  const EstimateOptions estimate{.k = radius && k == 0 ? std::nullopt : std::optional(k),
                                 .weights = weights,
                                 .progress = options.progress,
                                 .radius = radius};
  if (preprocessor.task == Task::regress) return neighbor_means(index, *queries, targets, estimate);
  const auto vote = needs_only_winner(model, options) ? neighbor_classes : neighbor_votes;
  return vote(index, *queries, targets, preprocessor.outputs(), estimate);
}

Predictions predict_block(const ModelState& model, const Table& features, const PredictOptions& options) {
  const Matrix outputs = raw_outputs(model, features, options);
  if (needs_only_winner(model, options) && features.rows() > 0) return {outputs, {}};
  const Scaling& scaling = model.preprocessor.target_scaling;
  const Index width = outputs.cols();
  const bool classifies = model.preprocessor.task == Task::classify;
  const bool may_lack_neighbors = model.has_radius();
  const bool is_multilabel = model.preprocessor.is_multilabel();
  const Matrix winners(classifies ? features.rows() : 0, is_multilabel ? width : 1, Dtype::int64);

  parallel_blocks(features.rows(), rows_per_task(width), [&](Index begin, Index end) {
    const std::span<double> all = outputs.values<double>();
    const std::span<Index> positions = winners.values<Index>();
    for (Index row = begin; row < end; ++row) {
      const std::span<double> values = all.subspan(row * width, width);
      const auto is_no_answer = [&](double value) { return classifies ? value == 0 : std::isnan(value); };
      if (may_lack_neighbors && std::ranges::all_of(values, is_no_answer)) {
        if (classifies) positions[row] = -1;
        continue;
      }
      for (Index col = 0; col < width && !classifies; ++col) {
        values[col] = unscaled_target(to_scaled_target(values[col], model.loss), scaling, col);
      }
      if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
        fail<DataError>("{}: the values of row {} are so large that the prediction overflows", features.source(),
                        features.file_row(row));
      }
      if (is_multilabel) {
        std::ranges::transform(values, &positions[row * width], [](double logit) { return logit > 0 ? 1 : 0; });
      } else if (classifies) {
        positions[row] = std::ranges::max_element(values) - values.begin();
      }
      // Shares of a vote are left as they are, since dividing by their rounded sum would part equal ones.
      if (options.probabilities && std::holds_alternative<Ensemble>(model.estimator))
        to_probabilities(values, model.loss);
    }
  });
  return {classifies ? winners : outputs, options.probabilities ? outputs : Matrix()};
}

// The recipe's images have a deviation of 1 once they are scaled. Bytes for fractions, or 16 bits for 8, are far from that.
void warn_of_other_scale(const ModelState& model, const Table& features) {
  constexpr Index fewest_rows = 8;
  constexpr double most_ratio = 50;
  if (!model.is_from_recipe || model.preprocessor.scaling.scale != Scale::image || features.rows() < fewest_rows)
    return;
  const Table sample = features.select_rows(stratified_sample(features.rows(), 4 * fewest_rows));
  const Moments pixels = moments_of(Table(model.network_inputs(sample).values), {}, {}, {});
  // The frames of one scene hardly differ, so what varies from place to place counts too.
  const Index channels = model.network().input_shape().channels, cols = sample.cols();
  double variance = 0;
  for (Index col = 0; col < cols; ++col) {
    const double step = pixels.means[col] - pixels.means[(col + channels) % cols];
    variance += (pixels.squares[col] / pixels.count + step * step / 2) / static_cast<double>(cols);
  }
  const double deviation = std::sqrt(variance);
  if (deviation == 0 || (deviation > 1 / most_ratio && deviation < most_ratio)) return;
  warn(
      {Warning::Kind::data, fmt::format("{}: the images vary {:.2g} times as much as those of the training did, so the "
                                        "predictions are guesses; give them in the same units",
                                        features.source(), deviation)});
}

// predict_blocks() for the caller's own rows, with a warning if some get no prediction.
void predict_and_warn(const ModelState& model, const Table& features, const PredictOptions& options,
                      const std::function<void(Index, const Predictions&)>& take) {
  Index unanswered = 0;
  predict_blocks(model, features, options, [&](Index row, const Predictions& block) {
    if (model.has_radius()) unanswered += count_unanswered(block);
    take(row, block);
  });
  if (unanswered == 0) return;
  warn({Warning::Kind::data, fmt::format("{}: there is no neighbour within the radius, and so no prediction, for {}",
                                         features.source(), counted(unanswered, "row"))});
}

Predictions predict_all(const ModelState& model, const Table& features, const PredictOptions& options) {
  const Index rows = features.rows();
  const Index outputs = model.preprocessor.outputs();
  Predictions all{Matrix(rows, std::ssize(model.preprocessor.targets.positions),
                         model.preprocessor.task == Task::classify ? Dtype::int64 : Dtype::float64),
                  options.probabilities ? Matrix(rows, outputs, Dtype::float64) : Matrix()};
  predict_and_warn(model, features, options, [&](Index row, const Predictions& block) {
    all.values.copy_from(block.values, {.at = row});
    if (options.probabilities) all.probabilities.copy_from(block.probabilities, {.at = row});
  });
  return all;
}

// A regression's scaled targets in their own units, on the same device if it can hold them.
Matrix in_target_units(Matrix scaled, const Scaling& scaling) {
  // Float32 cannot hold a target that varies little beside its size.
  if (needs_float64(scaling))
    scaled = (scaled.device().info().float64 ? scaled : scaled.to(Device())).to(Dtype::float64);
  if (has_logarithms(scaling)) {
    const Matrix values = scaled.to(Device());
    values.generate([&](Index row, Index col) { return unscaled_target(values.at(row, col), scaling, col); });
    return values.to(scaled.device());
  }
  scale_columns(scaled, row_like(scaled, scaling.divisors));
  add_row(scaled, row_like(scaled, scaling.offsets));
  return scaled;
}

// For networks whose inputs need only scaling, so that rows on a GPU need not visit the host.
Predictions predict_on_device(const ModelState& model, const Matrix& features, const PredictOptions& options) {
  const Preprocessor& preprocessor = model.preprocessor;
  if (features.cols() != preprocessor.inputs()) {
    fail<ShapeError>("the matrix has {} but the model takes {}", counted(features.cols(), "column"),
                     preprocessor.inputs());
  }
  require_enough_digits(preprocessor.scaling, features.dtype());
  const bool classifies = preprocessor.task == Task::classify;
  // A GPU scales in the rows' own dtype, which would round a surrogate's inputs.
  const Features rows =
      model.terms > 0 && features.dtype() == Dtype::float32 ? Features(Table(features)) : Features(features);
  Matrix outputs = model.mean_outputs({rows.placed(preprocessor.scaling, model.network(), options.progress)});
  if (model.loss == Loss::poisson) {  // Matrices have no exponential, and the outputs are small beside the features.
    const Matrix means = outputs.to(Device());
    means.generate([&](Index row, Index col) { return to_scaled_target(means.at(row, col), model.loss); });
    outputs = means.to(outputs.device());
  }
  if (!classifies) outputs = in_target_units(outputs, preprocessor.target_scaling);
  if (!all_finite(outputs)) fail<DataError>("the values are so large that a prediction overflows");
  if (preprocessor.is_multilabel()) {
    sigmoid(outputs, outputs);
    return {outputs.to(Dtype::int64), options.probabilities ? outputs : Matrix()};  // A half rounds to 0.
  }
  if (!options.probabilities) return {classifies ? row_argmax(outputs).columns : outputs, {}};
  if (classifies && model.loss == Loss::cross_entropy) return {softmax(outputs, outputs), outputs};

  // Only the host has the rule for the probabilities of outputs that were trained with squared error.
  const Predictions on_host = predict_all(model, Table(features), options);
  return {on_host.values.to(outputs.device()), on_host.probabilities.to(outputs.dtype()).to(outputs.device())};
}

}  // namespace

void predict_blocks(const ModelState& model, const Table& features, const PredictOptions& options,
                    const std::function<void(Index, const Predictions&)>& take) {
  const ProfilePhase phase("predict");
  const Preprocessor& preprocessor = model.preprocessor;
  const Table prepared = as_fitted(features, preprocessor);
  require_enough_digits(preprocessor.scaling, prepared.dtype());
  if (options.probabilities && preprocessor.task != Task::classify) {
    fail<OptionError>("only a classifier gives probabilities, and this model is for regression");
  }
  const auto* const knn = std::get_if<NeighborEstimator>(&model.estimator);
  const Index cols = knn != nullptr ? knn->index.cols()
                                    : InputLayout(preprocessor.encoding, prepared.cols(), CategoryForm::code).cols();
  const Index width = std::max(cols, needs_only_winner(model, options) ? 1 : preprocessor.outputs());
  for_each_block(prepared.rows(), width, "predicting", options.progress, [&](Index begin, Index end) {
    // A search can take long over one block, so it reports progress too.
    const ProgressCallback within_block = [&](const Progress& now) {
      return options.progress({"predicting", begin + now.done, prepared.rows()});
    };
    const PredictOptions of_block{options.probabilities, options.progress ? within_block : nullptr};
    const auto diagnose = [&](Problems& problems) {
      find_feature_problems(prepared.slice(begin, prepared.rows()), preprocessor.encoding, gaps_of(preprocessor),
                            problems);
    };
    take(begin,
         reporting_all_problems(
             prepared.source(), [&] { return predict_block(model, prepared.slice(begin, end), of_block); }, diagnose));
  });
  warn_of_other_scale(model, prepared);
}

Predictions Model::predict(const Table& data, const PredictOptions& options) const {
  return predict_all(*state_, match_columns(data, features()), options);
}

Predictions Model::predict(const Matrix& features, const PredictOptions& options) const {
  const Preprocessor& preprocessor = state_->preprocessor;
  if (!features.device().is_cpu() && method() == Method::net && needs_only_scaling(preprocessor)) {
    return predict_on_device(*state_, features, options);
  }
  // The columns are in the model's order, and matching them to its training file could move them.
  return features.cols() == preprocessor.feature_count() ? predict_all(*state_, Table(features), options)
                                                         : predict(Table(features), options);
}

void Model::predict(const Table& data, RowSink& sink, const PredictOptions& options) const {
  predict_and_warn(*state_, match_columns(data, features()), options, [&](Index row, const Predictions& block) {
    const std::array parts = {block.values, block.probabilities};
    sink.write(row, std::span(parts).first(options.probabilities ? 2 : 1));
  });
}

}  // namespace tandem
