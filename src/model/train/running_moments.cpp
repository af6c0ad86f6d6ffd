#include "model/train/running_moments.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "distributed/collectives.h"
#include "model/preprocess/blocks.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {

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
  constexpr double least_weight = 30, deviations = 10;
  if (weight < least_weight || squares == 0) return value;
  const double reach = deviations * std::sqrt(squares / weight);
  return std::clamp(value, mean - reach, mean + reach);
}

RunningMoments::RunningMoments(const Table& rows, const Encoding& encoding, const std::vector<double>& weights,
                               const Cluster& cluster, const Matrix& earlier)
    : inputs_(encoding.first_inputs(rows.cols()).back()) {
  std::vector<Input> own = inputs_;
  if (!earlier.empty() && (earlier.rows() != std::ssize(inputs_) || earlier.cols() != 4)) {
    fail<OptionError>("the memory is of another model than the one to start from");
  }
  for (Index i = 0; i < earlier.rows(); ++i) {
    inputs_[i] = {earlier.at(i, 0), earlier.at(i, 1), earlier.at(i, 2), earlier.at(i, 3)};
  }
  for_each_block(rows.rows(), std::ssize(own), "measuring", {}, [&](Index begin, Index end) {
    const Matrix block = encoding.with_gaps(rows.slice(begin, end));
    const double* value = block.values<double>().data();
    for (Index row = begin; row < end; ++row) {
      const double weight = weights.empty() ? 1 : weights[row];
      for (std::size_t i = 0; i < own.size(); ++i, ++value) {
        own[i].add({std::isfinite(*value) ? weight : 0, inputs_[i].clipped(*value), 0, weight});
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
    RunningMoments moments(rows, encoding, batch.weights, batch.cluster,
                           earlier != plan.memory.end() ? earlier->second : Matrix());
    memory[name] = moments.as_matrix();
    return moments;
  };
  const Table features = batch.features.table();
  const RunningMoments inputs = with_earlier("seen/inputs", features, preprocessor.encoding);
  std::optional<RunningMoments> targets;
  if (preprocessor.task == Task::regress) targets = with_earlier("seen/targets", batch.targets, {});
  if (!plan.start) return memory;

  const Scaling earlier =
      std::exchange(preprocessor.scaling, fit_scaling(inputs.as_two_rows(), preprocessor.scaling.scale));
  if (earlier.scale == Scale::image) preprocessor.scaling.divisors = earlier.divisors;
  preprocessor.encoding.leave_categories_undivided(preprocessor.scaling);
  if (targets) preprocessor.target_scaling = fit_target_scaling(targets->as_two_rows(), {}, earlier.scale, {});
  if (!preprocessor.encoding.fills.empty()) {
    preprocessor.encoding.fills = inputs.means();
    warn_of_unknown_categories(features, preprocessor.encoding);
  }
  return memory;
}

}  // namespace tandem
