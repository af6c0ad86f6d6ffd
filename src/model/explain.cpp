// Explaining a model's predictions: an ensemble's spread, derivatives, and permutation importance.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/progress.h"
#include "core/random.h"
#include "model/model.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/logarithm.h"
#include "model/preprocess/squash.h"
#include "nn/network.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/table.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

CodedInputs inputs_of(const ModelState& model, const Table& data) {
  const Table features = as_fitted(match_columns(data, model.preprocessor.features), model.preprocessor);
  require_enough_digits(model.preprocessor.scaling, features.dtype());
  return model.network_inputs(features);
}

// Turns the derivatives d_i of the logits into those of the probabilities p_i, in place: p_i (d_i - sum_j p_j d_j).
void softmax_jvp(const Matrix& probabilities, const std::vector<Matrix>& slopes) {
  const Matrix by_label = transpose(probabilities);
  const auto times_probability = [&](const Matrix& values, std::size_t label) {
    Matrix product = values.clone();
    scale_rows(product, by_label.row(static_cast<Index>(label)).reshape(values.rows(), 1));
    return product;
  };
  const Matrix mean = times_probability(slopes[0], 0);
  for (std::size_t label = 1; label < slopes.size(); ++label) add(mean, times_probability(slopes[label], label), mean);
  for (std::size_t label = 0; label < slopes.size(); ++label)
    slopes[label].copy_from(times_probability(slopes[label] - mean, label));
}

// The same for probabilities that each have a logit of their own: p_i (1 - p_i) d_i.
void sigmoid_jvp(const Matrix& probabilities, const std::vector<Matrix>& slopes) {
  const Matrix factors = transpose(probabilities);
  for (double& value : factors.values<double>()) value *= 1 - value;
  for (Index target = 0; const Matrix& own : slopes) scale_rows(own, factors.row(target++).reshape(own.rows(), 1));
}

// The same for means whose logarithms z_i are the outputs: exp(z_i) d_i.
void exp_jvp(const Matrix& outputs, const std::vector<Matrix>& slopes) {
  const Matrix factors = transpose(outputs);
  for (double& value : factors.values<double>()) value = std::exp(value);
  for (Index target = 0; const Matrix& own : slopes) scale_rows(own, factors.row(target++).reshape(own.rows(), 1));
}

// The derivative of a scaled input by its feature, from the input's value.
double scaling_slope(double scaled, const Scaling& scaling, Index input) {
  const double floor = log_floor(scaling, input);
  const double bend = scaling.scale == Scale::robust ? squash_slope(scaled)
                      : floor > 0 ? floored_log_slope(unscaled_feature(scaled, scaling, input), floor)
                                  : 1;
  return bend / scaling.divisors[input];
}

Matrix derivatives_of_block(const Model& model, const Table& data) {
  const ModelState& state = state_of(model);
  const Preprocessor& preprocessor = state.preprocessor;
  const CodedInputs coded = inputs_of(state, data);
  const Matrix inputs = coded.values.cols() == preprocessor.inputs() ? coded.values : expand(coded);
  const std::vector<Matrix> slopes = state.mean_derivatives(inputs);
  if ((state.loss == Loss::cross_entropy || model.is_multilabel()) && data.rows() > 0) {
    const auto jvp = model.is_multilabel() ? sigmoid_jvp : softmax_jvp;
    jvp(model.predict(data, {.probabilities = true}).probabilities, slopes);
  }
  if (state.loss == Loss::poisson && data.rows() > 0) exp_jvp(state.mean_outputs(coded).to(Dtype::float64), slopes);

  const Index features = preprocessor.feature_count();
  const std::vector<Index> first = preprocessor.encoding.first_inputs(features);
  const std::vector<double> scaled = inputs.to_vector<double>();
  const Scaling& of_targets = preprocessor.target_scaling;
  const Matrix predictions = has_logarithms(of_targets) ? model.predict(data).values : Matrix();
  Matrix result(data.rows(), preprocessor.outputs() * features, Dtype::float64);
  result.generate([&](Index row, Index col) {
    const Index output = col / features;
    const Index input = first[col % features];
    if (preprocessor.encoding.is_category(col % features)) return 0.0;
    double unit = model.task() == Task::regress ? of_targets.divisors[output] : 1;
    if (log_floor(of_targets, output) > 0) unit *= predictions.values<double>()[row * predictions.cols() + output];
    const Index at = row * inputs.cols() + input;
    return slopes[output].values<double>()[at] * unit * scaling_slope(scaled[at], preprocessor.scaling, input);
  });
  return result;
}

// Writes each row's spread to `out`, by West's (1979) running variance for weighted values.
void spread_of_block(const Model& model, const Table& data, const Matrix& out) {
  const ModelState& state = state_of(model);
  const CodedInputs inputs = inputs_of(state, data);
  const bool classifies = model.task() == Task::classify;
  const Matrix winners = state.preprocessor.has_classes() ? row_argmax(state.mean_outputs(inputs)).columns : Matrix();
  const std::vector<double> shares = model.shares();
  std::vector<double> totals(shares.size());
  std::partial_sum(shares.begin(), shares.end(), totals.begin());
  std::vector<double> means(out.size());
  const std::span<double> squares = out.values<double>();
  std::ranges::fill(squares, 0);
  run_networks(model.members(), inputs, [&](std::size_t member, Index first_row, const Matrix& placed) {
    if (shares[member] == 0) return;
    const Matrix outputs = placed.to(Device()).to(Dtype::float64);
    const std::span<double> all = outputs.values<double>();
    const Index width = outputs.cols();
    for (Index row = first_row; row < first_row + outputs.rows(); ++row) {
      const std::span<double> values = all.subspan((row - first_row) * width, width);
      if (classifies) to_probabilities(values, state.loss);
      for (Index col = 0, at = row * out.cols(); col < out.cols(); ++col, ++at) {
        const double value =
            winners.empty() ? to_scaled_target(values[col], state.loss) : values[winners.values<Index>()[row]];
        const double gap = value - means[at];
        means[at] += gap * (shares[member] / totals[member]);
        squares[at] += shares[member] * gap * (value - means[at]);
      }
    }
  });
  for (Index at = 0; double& value : squares) {
    const double unit = classifies ? 1 : state.preprocessor.target_scaling.divisors[at++ % out.cols()];
    value = std::sqrt(std::max(value, 0.0)) * unit;
  }
}

}  // namespace

Matrix Model::spread(const Table& data) const {
  // The terms of a sum are no rival opinions.
  if (state_->terms > 0) return intervals(data, 0.9).deviations;
  if (members().size() == 1) {
    fail<OptionError>("the spread is that among several networks, and this model has one; train an ensemble");
  }
  const Preprocessor& preprocessor = state_->preprocessor;
  Matrix all(data.rows(), std::ssize(preprocessor.targets.positions), Dtype::float64);
  const Index cols = InputLayout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code).cols();
  for_each_block(data.rows(), std::max(cols, preprocessor.outputs()), "predicting", {}, [&](Index begin, Index end) {
    spread_of_block(*this, data.slice(begin, end), all.slice(begin, end));
  });
  return all;
}

Matrix Model::derivatives(const Table& data) const {
  if (members().front().takes_images()) fail<OptionError>("derivatives by the inputs are for dense networks");
  const Preprocessor& preprocessor = state_->preprocessor;
  Matrix all(data.rows(), preprocessor.outputs() * preprocessor.feature_count(), Dtype::float64);
  // A block has a derivative for each one-hot input.
  for_each_block(data.rows(), preprocessor.inputs() * preprocessor.outputs(), "predicting", {},
                 [&](Index begin, Index end) {
                   all.copy_from(derivatives_of_block(*this, data.slice(begin, end)), {.at = begin});
                 });
  return all;
}

std::vector<Importance> Model::importances(const Examples& examples, const ImportanceOptions& options) const {
  if (options.repeats < 1) fail<OptionError>("there must be at least one shuffle, not {}", options.repeats);
  Examples matched = match_examples(examples, state_->preprocessor);
  load_together({&matched.features, &matched.targets});  // A table of text would be parsed again for each shuffle.
  const Table& features = matched.features;
  const auto merit_with = [&](const Table& columns) {
    const ProfilePhase phase("evaluate");
    return merit_of(*state_, {columns, matched.targets});
  };
  const double baseline = merit_with(features);

  Random random(options.seed);
  std::vector<Index> all(features.cols());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Importance> ranking;
  for (const Index col : all) {
    double mean = 0;
    double squares = 0;
    for (Index count = 1; count <= options.repeats; ++count) {
      const Table shuffled =
          Table::join({features.select_columns({all.begin(), all.begin() + col}),
                       features.select_columns({col}).select_rows(random.permutation(features.rows())),
                       features.select_columns({all.begin() + col + 1, all.end()})});
      const double gap = baseline - merit_with(shuffled) - mean;
      mean += gap / static_cast<double>(count);
      squares += gap * gap * (1 - 1 / static_cast<double>(count));
    }
    ranking.push_back({col, mean, std::sqrt(squares / static_cast<double>(options.repeats))});
    notify_progress(options.progress, "shuffling", col + 1, features.cols());
  }
  std::ranges::stable_sort(ranking, std::greater(), &Importance::mean);
  return ranking;
}

}  // namespace tandem
