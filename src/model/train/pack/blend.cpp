#include "model/train/pack/blend.h"

#include <numeric>

#include <array>
#include <cmath>
#include <map>

#include "model/model.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Row i is in part i % blend_parts.
constexpr Index blend_parts = 5;

// The mean of the candidates' outputs under weights that need not sum to 1.
HeldOutputs weighted_mean(const std::vector<HeldOutputs>& candidates, const std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  HeldOutputs mean;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (weights[i] == 0) continue;
    mean.resize(candidates[i].size());
    for (std::size_t at = 0; at < mean.size(); ++at) mean[at] += weights[i] / total * candidates[i][at];
  }
  return mean;
}

class GreedyPicker {
 public:
  GreedyPicker(const std::vector<HeldOutputs>& candidates, const HeldOutLoss& loss)
      : candidates_(candidates), loss_(loss) {}

  // How often each candidate is picked when one part of the rows is left out.
  std::vector<double> pick(Index picks, Index left_out) {
    std::vector<double> counts(candidates_.size()), best;
    for (double least = HUGE_VAL; picks-- > 0;) {
      std::vector<double> losses(counts.size(), HUGE_VAL);
      for (std::size_t i = 0; i < counts.size(); ++i) {
        if (candidates_[i].empty()) continue;
        ++counts[i];
        losses[i] = loss_without(counts, left_out);
        --counts[i];
      }
      const auto next = std::ranges::min_element(losses);
      ++counts[next - losses.begin()];
      if (*next < least || best.empty()) std::tie(least, best) = std::tie(*next, counts);
    }
    return best;
  }

 private:
  // The parts mostly make the same picks, so their losses are remembered.
  double loss_without(const std::vector<double>& counts, Index left_out) {
    const auto [entry, is_new] = of_parts_.try_emplace(counts);
    std::array<double, blend_parts>& sums = entry->second;
    if (is_new) {
      const HeldOutputs mean = weighted_mean(candidates_, counts);
      for (Index row = 0; row < loss_.rows(); ++row) sums[row % blend_parts] += loss_.of_row(mean, row);
    }
    double sum = 0;
    for (Index part = 0; part < blend_parts; ++part) sum += part != left_out || loss_.rows() == 1 ? sums[part] : 0;
    return sum;
  }

  const std::vector<HeldOutputs>& candidates_;
  const HeldOutLoss& loss_;
  std::map<std::vector<double>, std::array<double, blend_parts>> of_parts_;
};

void normalize(std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
}

// The truth and the predictions, as users see them.
std::pair<Matrix, Matrix> in_own_units(HeldOutputs outputs, const FoldedRows& rows, const HeldOutLoss& loss) {
  const Index width = loss.outputs();
  if (rows.preprocessor.task == Task::classify) {
    for (Index row = 0; row < loss.rows(); ++row)
      to_probabilities(std::span(outputs).subspan(row * width, width), rows.loss.kind);
    return {loss.targets(), Matrix(loss.rows(), width, outputs)};
  }
  const Scaling& scaling = rows.preprocessor.target_scaling;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = outputs[i] * scaling.divisors[i % width] + scaling.offsets[i % width];
  const Matrix truth = rows.raw_targets.create(loss.rows());
  gather_rows(rows.raw_targets, Matrix(1, loss.rows(), rows.scored_in(0, std::ssize(rows.folds))), truth);
  return {truth, Matrix(loss.rows(), width, outputs)};
}

double weighted_r2(std::span<const double> truth, std::span<const double> predicted, const HeldOutLoss& loss) {
  const Index width = loss.outputs();
  double sum = 0;
  for (Index col = 0; col < width; ++col) {
    // Gaps from the first row leave a constant target no variance at all, and their unit keeps the squares finite.
    double unit = 0, mean = 0, error = 0, variation = 0;
    for (Index row = 0; row < loss.rows(); ++row)
      unit = std::max(unit, std::abs(truth[row * width + col] - truth[col]));
    if (unit == 0) continue;
    const auto gap = [&](std::span<const double> values, Index row) {
      return (values[row * width + col] - truth[col]) / unit;
    };
    for (Index row = 0; row < loss.rows(); ++row)
      mean += loss.weight(row) * gap(truth, row) / static_cast<double>(loss.rows());
    for (Index row = 0; row < loss.rows(); ++row) {
      error += loss.weight(row) * std::pow(gap(predicted, row) - gap(truth, row), 2);
      variation += loss.weight(row) * std::pow(gap(truth, row) - mean, 2);
    }
    sum += 1 - error / variation;
  }
  return sum / static_cast<double>(width);
}

}  // namespace

Blend blend_candidates(const std::vector<HeldOutputs>& candidates, const HeldOutLoss& loss, Index picks) {
  GreedyPicker picker(candidates, loss);
  Blend blend{std::vector<double>(candidates.size()), HeldOutputs(loss.rows() * loss.outputs())};
  for (Index part = 0; part < blend_parts; ++part) {
    std::vector<double> shares = picker.pick(picks, part);
    normalize(shares);
    std::ranges::transform(blend.shares, shares, blend.shares.begin(), std::plus());
    const HeldOutputs mean = weighted_mean(candidates, shares);
    for (Index row = part; row < loss.rows(); row += blend_parts)
      std::copy_n(&mean[row * loss.outputs()], loss.outputs(), &blend.outputs[row * loss.outputs()]);
  }
  // A small share costs as much to store and to run as a large one.
  const auto greatest = std::ranges::max_element(blend.shares);
  const double least = picks == 1 ? HUGE_VAL : 0.08 * blend_parts;
  for (double& share : blend.shares) share = share < least && &share != &*greatest ? 0 : share;
  normalize(blend.shares);
  return blend;
}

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
  double gain = 0, squares = 0;
  for (Index row = 0; row < loss.rows(); ++row) {
    const double own = loss.of_row(constant, row) - loss.of_row(outputs, row);
    gain += own;
    squares += own * own;
  }
  // A paired test: chance gives a gain of this many standard errors to one useless model in twenty.
  const double standard_error = std::sqrt(std::max(0.0, squares - gain * gain / static_cast<double>(loss.rows())));
  const auto [truth, predicted] = in_own_units(outputs, rows, loss);
  return {truth, predicted, gain > 1.645 * standard_error};
}

}  // namespace tandem
