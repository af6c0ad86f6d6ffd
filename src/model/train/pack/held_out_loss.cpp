#include "model/train/pack/held_out_loss.h"

#include <cmath>
#include <numeric>

namespace tandem {
namespace {

void add_output(const RowLoss& loss, double z, double y, double factor, LossCurve& curve) {
  if (loss.kind == Loss::poisson) {
    const double held = std::min(z, poisson_knee);
    curve.value += std::exp(held) * (1 + z - held) - y + (y > 0 ? y * (std::log(y) - z) : 0);
  } else if (loss.kind == Loss::binary_cross_entropy) {
    const double odds = std::exp(-factor * std::abs(z)), p = (z > 0 ? 1 : odds) / (1 + odds);
    curve.value += factor * (std::max(z, 0.0) - y * z) + std::log1p(odds);
    curve.slope += (p - y) * z;
    curve.curvature += p * (1 - p) * z * z;
  } else {
    const double error = std::abs(z - y), clipped = loss.kind == Loss::huber ? std::min(error, loss.delta) : error;
    curve.value += clipped * (2 * error - clipped);
  }
}

double infinite_if_nan(double loss) { return std::isnan(loss) ? HUGE_VAL : loss; }

}  // namespace

HeldOutLoss::HeldOutLoss(const RowLoss& loss, const HostRows& rows)
    : loss_(loss), targets_(rows.targets), wanted_(targets_.values<double>()), weights_(rows.weights) {
  weights_.resize(targets_.rows(), 1);
  const double mean = std::accumulate(weights_.begin(), weights_.end(), 0.0) / static_cast<double>(weights_.size());
  for (double& weight : weights_) weight /= mean;
}

std::vector<LossCurve> HeldOutLoss::unweighted_curves(const HeldOutputs& all, double factor) const {
  const Index cols = outputs();
  if (loss_.kind == Loss::cross_entropy) return softmax_losses(all, wanted_, cols, factor);
  std::vector<LossCurve> curves(all.size() / cols);
  for (Index at = 0; LossCurve & curve : curves) {
    for (Index col = 0; col < cols; ++col, ++at) add_output(loss_, all[at], wanted_[at], factor, curve);
  }
  return curves;
}

std::vector<double> HeldOutLoss::of_rows(const HeldOutputs& outputs) const {
  const std::vector<LossCurve> curves = unweighted_curves(outputs, 1);
  std::vector<double> losses(curves.size());
  for (std::size_t row = 0; row < losses.size(); ++row) losses[row] = weights_[row] * curves[row].value;
  return losses;
}

double HeldOutLoss::operator()(const HeldOutputs& outputs) const {
  const std::vector<double> losses = of_rows(outputs);
  return infinite_if_nan(std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size()));
}

double HeldOutLoss::significance(const HeldOutputs& outputs, const HeldOutputs& others) const {
  const std::vector<double> losses = of_rows(outputs), of_others = of_rows(others);
  double gain = 0, squares = 0;
  for (Index row = 0; row < rows(); ++row) {
    const double own = of_others[row] - losses[row];
    gain += own;
    squares += own * own;
  }
  return gain == 0 ? 0 : gain / std::sqrt(std::max(0.0, squares - gain * gain / static_cast<double>(rows())));
}

// Newton's method. A prior that is worth a few rows holds the factor near 1, since a few rows may all be right.
HeldOutLoss::Calibration HeldOutLoss::calibrate(const HeldOutputs& outputs, double guess) const {
  if (!is_log_loss()) return {1, (*this)(outputs)};
  constexpr double prior_rows = 4;
  constexpr int most_steps = 4;
  double factor = guess;
  for (int steps = 0;; ++steps) {
    LossCurve sum;
    for (Index row = 0; const LossCurve& own : unweighted_curves(outputs, factor)) {
      const double weight = weights_[row++];
      sum = {sum.value + weight * own.value, sum.slope + weight * own.slope, sum.curvature + weight * own.curvature};
    }
    double step = -(sum.slope + prior_rows * (1 - 1 / factor)) / (sum.curvature + prior_rows / (factor * factor));
    if (std::abs(step) > 0.1 * factor && steps < most_steps) {
      factor = std::clamp(factor + step, factor / 2, factor * 2);
      continue;
    }
    // Over a short step the loss is a parabola, which spares the last pass.
    if (!(std::abs(step) <= 0.1 * factor)) step = 0;
    const double least = sum.value + step * (sum.slope + step * sum.curvature / 2);
    return {factor + step, infinite_if_nan(least / static_cast<double>(rows()))};
  }
}

}  // namespace tandem
