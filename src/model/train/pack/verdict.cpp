#include "model/train/pack/verdict.h"

#include <fmt/format.h>

#include <cmath>

#include "model/model.h"
#include "model/train/pack/linear.h"
#include "tandem/core/internal/warning.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// The truth and the predictions, as users see them.
std::pair<Matrix, Matrix> in_own_units(HeldOutputs outputs, const FoldedRows& rows, const HeldOutLoss& loss) {
  const Index width = loss.outputs();
  if (rows.preprocessor.task == Task::classify) {
    for (Index row = 0; row < loss.rows(); ++row)
      to_probabilities(std::span(outputs).subspan(row * width, width), rows.loss.kind);
    return {loss.targets(), Matrix(loss.rows(), width, outputs)};
  }
  const Scaling& scaling = rows.preprocessor.target_scaling;
  std::vector<Index> scored = rows.scored_in(0, std::ssize(rows.folds));
  scored.resize(std::min(scored.size(), outputs.size() / width));
  outputs.resize(scored.size() * width);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] =
        to_scaled_target(outputs[i], rows.loss.kind) * scaling.divisors[i % width] + scaling.offsets[i % width];
  const Matrix truth = rows.raw_targets.create(std::ssize(scored));
  gather_rows(rows.raw_targets, Matrix(1, truth.rows(), scored), truth);
  return {truth, Matrix(truth.rows(), width, outputs)};
}

double weighted_r2(std::span<const double> truth, std::span<const double> predicted, const HeldOutLoss& loss) {
  const Index width = loss.outputs(), rows = std::ssize(truth) / width;
  double sum = 0, total = 0;
  for (Index row = 0; row < rows; ++row) total += loss.weight(row);
  for (Index col = 0; col < width; ++col) {
    // Gaps from the first row leave a constant target no variance at all, and their unit keeps the squares finite.
    double unit = 0, mean = 0, error = 0, variation = 0;
    for (Index row = 0; row < rows; ++row) unit = std::max(unit, std::abs(truth[row * width + col] - truth[col]));
    // As in Model::evaluate(), a constant target scores 1 if it is met exactly.
    if (unit == 0) {
      sum += predicted[col] == truth[col] ? 1 : 0;
      continue;
    }
    const auto gap = [&](std::span<const double> values, Index row) {
      return (values[row * width + col] - truth[col]) / unit;
    };
    for (Index row = 0; row < rows; ++row) mean += loss.weight(row) * gap(truth, row) / total;
    for (Index row = 0; row < rows; ++row) {
      error += loss.weight(row) * std::pow(gap(predicted, row) - gap(truth, row), 2);
      variation += loss.weight(row) * std::pow(gap(truth, row) - mean, 2);
    }
    sum += 1 - error / variation;
  }
  return sum / static_cast<double>(width);
}

// What would make a poor model better.
std::string remedy_for_poor_model(const Training& training, const Matrix& truth) {
  const ModelState& model = state_of(training.model);
  if (model.preprocessor.task == Task::classify && model.held_out &&
      model.held_out->score < 0.8 * model.held_out->constant)
    return "to tell whether that gain is real, it needs more held-out rows of each class";
  const bool minds_wild_targets =
      training.model.task() == Task::regress && model.loss == Loss::squared && model.terms == 0;
  const Matrix by_target = transpose(truth);
  for (Index col = 0; col < truth.cols() && minds_wild_targets && truth.rows() >= 20; ++col) {
    std::vector<double> values = by_target.row(col).to_vector<double>();
    std::ranges::sort(values);
    const std::size_t few = std::max<std::size_t>(1, values.size() / 100);
    const double low = values[few], high = values[values.size() - 1 - few];
    // The deviation of all the targets is more than the range of nearly all of them.
    const double deviation = model.preprocessor.target_scaling.divisors[col];
    if (low == high || deviation < high - low || model.preprocessor.target_scaling.scale == Scale::none) continue;
    const double wild = values.back() - high > low - values.front() ? values.back() : values.front();
    return fmt::format("{} is far from nearly all others, so correct it, or pass --loss huber",
                       std::abs(wild - low) > deviation ? fmt::format("the target {:g}", wild) : "some target");
  }
  return "it needs more rows, or features that bear on the target";
}

}  // namespace

double held_out_score(const HeldOutputs& outputs, const FoldedRows& rows, const HeldOutLoss& loss) {
  if (loss.is_log_loss()) return loss(outputs);
  const auto [truth, predicted] = in_own_units(outputs, rows, loss);
  if (rows.preprocessor.task == Task::regress)
    return weighted_r2(truth.values<double>(), predicted.values<double>(), loss);
  HeldOutputs logits = predicted.to_vector<double>();
  for (double& value : logits) value = std::log(std::max(value, 0x1p-52));
  return loss.as(Loss::cross_entropy)(logits);
}

HeldOutRows held_out_rows(const HeldOutputs& outputs, const HeldOutputs& constant, const FoldedRows& rows,
                          const HeldOutLoss& loss) {
  // Chance gives a gain of this many standard errors to one useless model in twenty. A few heavy weights can hide any
  // gain from that test, but chance does not halve the loss of many rows.
  const bool is_beyond_chance = (loss.rows() >= 10 && loss.significance(outputs, constant) > 1.645) ||
                                (loss.rows() >= 30 && loss(outputs) < loss(constant) / 2);
  const auto [truth, predicted] = in_own_units(outputs, rows, loss);
  // A wild target spoils the constant of the other rows, so the model must beat these rows' own constant too.
  const HostRows scored = rows.targets_on_host(rows.scored_in(0, std::ssize(rows.folds)));
  const double of_own_constant = loss(repeated(constant_outputs(scored, rows.loss), loss.rows()));
  return {truth, predicted, is_beyond_chance && loss(outputs) < of_own_constant};
}

void warn_if_no_better_than_constant(const Training& training) {
  const std::optional<HeldOutScore>& score = training.model.held_out();
  if (!score || !training.held_out_rows || training.held_out_rows->beats_constant) return;
  if (training.summary.verdict != Verdict::sound || training.summary.stop_reason == StopReason::interrupted) return;
  warn(
      {Warning::Kind::data,
       fmt::format("the model is no better than a constant, beyond chance: on {} held-out rows its {} is {:.3g}, and a "
                   "constant's is {:.3g}; {}",
                   training.validation_rows, training.model.task() == Task::regress ? "R squared" : "log loss",
                   score->score, score->constant, remedy_for_poor_model(training, training.held_out_rows->truth))});
}

}  // namespace tandem
