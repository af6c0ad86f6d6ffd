// Explaining a model's predictions: an ensemble's spread, derivatives, and permutation importance.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/progress.h"
#include "core/random.h"
#include "model/model.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/squash.h"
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

Matrix derivatives_of_block(const Model& model, const Table& data) {
  const ModelState& state = state_of(model);
  const Preprocessor& preprocessor = state.preprocessor;
  const Ensemble& networks = model.members();
  const CodedInputs coded = inputs_of(state, data);
  const Matrix inputs = coded.values.cols() == preprocessor.inputs() ? coded.values : expand(coded);
  std::vector<Matrix> slopes;  // For each output, the sum of the networks' derivatives by the scaled inputs.
  for (const Network& member : networks) {
    const std::vector<Matrix> own = member.derivatives(inputs);
    slopes.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) {
      slopes[i] = slopes[i].empty() ? own[i].to(Dtype::float64) : slopes[i] + own[i].to(Dtype::float64);
    }
  }
  if (state.loss == Loss::cross_entropy && data.rows() > 0)
    softmax_jvp(model.predict(data, {.probabilities = true}).probabilities, slopes);

  const Index features = preprocessor.feature_count();
  const std::vector<Index> first = preprocessor.encoding.first_inputs(features);
  const bool is_squashed = preprocessor.scaling.scale == Scale::robust;
  const std::vector<double> squashed = is_squashed ? inputs.to_vector<double>() : std::vector<double>();
  Matrix result(data.rows(), preprocessor.outputs() * features, Dtype::float64);
  result.generate([&](Index row, Index col) {
    const Index output = col / features;
    const Index input = first[col % features];
    if (preprocessor.encoding.is_category(col % features)) return 0.0;
    const double unit = model.task() == Task::regress ? preprocessor.target_scaling.divisors[output] : 1;
    const Index at = row * inputs.cols() + input;
    return slopes[output].values<double>()[at] * (is_squashed ? squash_slope(squashed[at]) : 1) * unit /
           preprocessor.scaling.divisors[input] / static_cast<double>(networks.size());
  });
  return result;
}

}  // namespace

Matrix Model::spread(const Table& data) const {
  if (members().size() == 1) {
    fail<OptionError>("the spread is that among several networks, and this model has one; train an ensemble");
  }
  const CodedInputs inputs = inputs_of(*state_, data);
  const bool classifies = task() == Task::classify;
  const Matrix winners = classifies ? predict(data).values : Matrix();
  const Index cols = classifies ? 1 : state_->preprocessor.outputs();
  std::vector<double> means(data.rows() * cols);
  std::vector<double> squares(means.size());
  for (double count = 1; const Network& member : members()) {  // Welford's running variance.
    const Matrix outputs = outputs_of(member, inputs).to(Dtype::float64);
    for (Index at = 0; at < std::ssize(means); ++at) {
      const std::span<double> row = outputs.values<double>().subspan(at / cols * outputs.cols(), outputs.cols());
      if (classifies) to_probabilities(row, state_->loss);
      const double value = classifies ? row[winners.values<Index>()[at]]
                                      : row[at % cols] * state_->preprocessor.target_scaling.divisors[at % cols];
      const double gap = value - means[at];
      means[at] += gap / count;
      squares[at] += gap * (value - means[at]);
    }
    ++count;
  }
  for (double& value : squares) value = std::sqrt(value / static_cast<double>(members().size()));
  return {data.rows(), cols, squares};
}

Matrix Model::derivatives(const Table& data) const {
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
    const Score score = score_of(*state_, {columns, matched.targets}, {}, {});
    return score.accuracy.value_or(score.r2.value_or(0));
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
