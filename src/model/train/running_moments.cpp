#include "model/train/running_moments.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/labels.h"
#include "model/preprocess/robust_scaling.h"
#include "tandem/core/internal/warning.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

constexpr double clipped_deviations = 10;

void warn_of_unknown_categories(const Table& features, const Encoding& encoding) {
  for (Index col = 0; col < features.cols(); ++col) {
    if (!encoding.is_category(col)) continue;
    const std::vector<DistinctValue> unknown =
        LabelMatch(features.select_columns({col}), encoding.categories[col]).unknown;
    if (unknown.empty()) continue;
    warn({Warning::Kind::data,
          fmt::format("{}: the category {} counts as missing, since the model's first rows did not have it",
                      features.locate(unknown[0].first_row, col), in_quotes(unknown[0].text))});
  }
}

// The running moments clip only once they have seen some rows, and a wild target may come before that.
Table without_wild_targets(const Dataset& batch) {
  const Scaling robust = fit_robust_target_scaling(batch.targets, batch.weights, batch.cluster);
  const Matrix values = read_all(batch.targets).to(Dtype::float64).clone();
  for (Index at = 0; double& value : values.values<double>()) {
    const Index col = at++ % values.cols();
    const double reach = clipped_deviations * robust.divisors[col];
    value = std::clamp(value, robust.offsets[col] - reach, robust.offsets[col] + reach);
  }
  return Table(values);
}

}  // namespace

// The pairwise update of Chan, Golub and LeVeque (1979).
void RunningMoments::Input::add(const Input& other) {
  all_weight += other.all_weight;
  if (other.weight == 0) return;
  const double share = other.weight / (weight + other.weight);
  const double gap = other.mean - mean;
  mean += gap * share;
  squares += other.squares + gap * weight * share * gap;
  weight += other.weight;
}

// A change of the scaling changes what the trained weights compute, so one outlier must not move the scaling far. A
// real drift still widens the limits, step by step.
double RunningMoments::Input::clipped(double value) const {
  constexpr double least_weight = 30;
  if (weight < least_weight || squares == 0) return value;
  const double reach = clipped_deviations * std::sqrt(squares / weight);
  return std::clamp(value, mean - reach, mean + reach);
}

RunningMoments::RunningMoments(const Table& rows, const Encoding& encoding, CategoryForm form,
                               const std::vector<double>& weights, const Cluster& cluster, const Matrix& earlier)
    : inputs_(encoding.first_inputs(rows.cols()).back()) {
  std::vector<Input> own = inputs_;
  if (!earlier.empty() && (earlier.rows() != std::ssize(inputs_) || earlier.cols() != 4)) {
    fail<OptionError>("the memory is of another model than the one to start from");
  }
  for (Index i = 0; i < earlier.rows(); ++i) {
    inputs_[i] = {earlier.at(i, 0), earlier.at(i, 1), earlier.at(i, 2), earlier.at(i, 3)};
  }
  const InputLayout layout(encoding, rows.cols(), form);
  const Table encoded = encode(rows, encoding, {std::vector(own.size(), not_a_number)}, form);
  std::vector<Index> input_of(layout.cols());  // For each column, or -1 if it holds codes.
  std::iota(input_of.begin(), input_of.end(), 0);
  for (const InputLayout::Place& place : layout.places()) {
    for (Index i = 0; i < place.columns; ++i) input_of[place.column + i] = place.is_coded ? -1 : place.input + i;
    if (!place.is_coded) continue;
    const std::vector<double> totals = weights_by_code(encoded.select_columns({place.column}), place.inputs, weights);
    const double present = std::accumulate(totals.begin(), totals.end(), 0.0);
    const double all =
        weights.empty() ? static_cast<double>(rows.rows()) : std::accumulate(weights.begin(), weights.end(), 0.0);
    for (Index i = 0; i < place.inputs; ++i) {
      const double share = present > 0 ? totals[i] / present : 0;
      own[place.input + i] = {present, share, present * share * (1 - share), all};
    }
  }
  for_each_block(rows.rows(), layout.cols(), "measuring", {}, [&](Index begin, Index end) {
    const Matrix block = encoded.read_or_nan(begin, end);
    const double* value = block.values<double>().data();
    for (Index row = begin; row < end; ++row) {
      const double weight = weights.empty() ? 1 : weights[row];
      for (const Index i : input_of) {
        if (i >= 0) own[i].add({std::isfinite(*value) ? weight : 0, inputs_[i].clipped(*value), 0, weight});
        ++value;
      }
    }
  });
  for (const std::vector<Input>& of_rank : all_gather(cluster, own)) {
    for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i].add(of_rank[i]);
  }
}

Matrix RunningMoments::as_matrix() const {
  std::vector<double> values;
  for (const Input& input : inputs_) {
    values.insert(values.end(), {input.weight, input.mean, input.squares, input.all_weight});
  }
  return Matrix(std::ssize(inputs_), 4, values);
}

std::vector<double> RunningMoments::means() const {
  std::vector<double> means(inputs_.size());
  std::ranges::transform(inputs_, means.begin(), &Input::mean);
  return means;
}

Table RunningMoments::as_two_rows() const {
  const Matrix rows(2, std::ssize(inputs_), Dtype::float64);
  rows.generate([&](Index row, Index col) {
    const Input& input = inputs_[col];
    return input.mean + (row == 0 ? -1 : 1) * std::sqrt(input.squares / input.all_weight);
  });
  return Table(rows);
}

TrainingMemory update_running_moments(const Dataset& batch, const DataPlan& plan, Preprocessor& preprocessor) {
  if (plan.start && !plan.memory.contains("seen/inputs")) return {};
  TrainingMemory memory;
  const auto with_earlier = [&](const std::string& name, const Table& rows, const Encoding& encoding) {
    const auto earlier = plan.memory.find(name);
    RunningMoments moments(rows, encoding, plan.category_form(), batch.weights, batch.cluster,
                           earlier != plan.memory.end() ? earlier->second : Matrix());
    memory[name] = moments.as_matrix();
    return moments;
  };
  const Table features = batch.features.table();
  const RunningMoments inputs = with_earlier("seen/inputs", features, preprocessor.encoding);
  std::optional<RunningMoments> targets;
  if (preprocessor.task == Task::regress) {
    targets =
        with_earlier("seen/targets", plan.resists_wild_targets() ? without_wild_targets(batch) : batch.targets, {});
  }
  if (!plan.start) return memory;

  const Scaling earlier = preprocessor.scaling;
  const Table two_rows = inputs.as_two_rows();
  preprocessor.scaling = InputLayout(preprocessor.encoding, features.cols(), CategoryForm::one_hot)
                             .scaling_of_inputs(fit_scaling(two_rows, earlier.scale), two_rows, {}, {});
  if (earlier.scale == Scale::image) preprocessor.scaling.divisors = earlier.divisors;
  const auto fit_targets = plan.has_poisson_loss ? fit_count_scaling : fit_target_scaling;
  if (targets) preprocessor.target_scaling = fit_targets(targets->as_two_rows(), {}, earlier.scale, {});
  if (!preprocessor.encoding.fills.empty()) {
    preprocessor.encoding.fills = inputs.means();
    warn_of_unknown_categories(features, preprocessor.encoding);
  }
  return memory;
}

}  // namespace tandem
