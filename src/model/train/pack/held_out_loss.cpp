#include "model/train/pack/held_out_loss.h"

#include <cmath>
#include <numeric>

namespace tandem {
namespace {

// These exponentials are most of the host's work in a training on a GPU, and a choice needs few of their digits.
double odds_of(double logit) { return std::exp(static_cast<float>(std::max(logit, -80.0))); }

double infinite_if_nan(double loss) { return std::isnan(loss) ? HUGE_VAL : loss; }

}  // namespace

HeldOutLoss::HeldOutLoss(const RowLoss& loss, const HostRows& rows)
    : loss_(loss), targets_(rows.targets), wanted_(targets_.values<double>()), weights_(rows.weights) {
  weights_.resize(targets_.rows(), 1);
  const double mean = std::accumulate(weights_.begin(), weights_.end(), 0.0) / static_cast<double>(weights_.size());
  for (double& weight : weights_) weight /= mean;
}

HeldOutLoss::Curve HeldOutLoss::at(const HeldOutputs& all, Index row, double factor) const {
  const std::span<const double> found = std::span(all).subspan(row * outputs(), outputs());
  const double* const wanted = &wanted_[row * outputs()];
  Curve curve;
  switch (loss_.kind) {
    case Loss::squared:
    case Loss::huber:
      for (Index i = 0; i < outputs(); ++i) {
        const double error = std::abs(found[i] - wanted[i]);
        const double clipped = loss_.kind == Loss::huber ? std::min(error, loss_.delta) : error;
        curve.value += clipped * (2 * error - clipped);
      }
      break;
    case Loss::poisson:
      for (Index i = 0; i < outputs(); ++i) {
        const double z = found[i], y = wanted[i], held = std::min(z, poisson_knee);
        curve.value += std::exp(held) * (1 + z - held) - y + (y > 0 ? y * (std::log(y) - z) : 0);
      }
      break;
    case Loss::binary_cross_entropy:
      for (Index i = 0; i < outputs(); ++i) {
        const double z = found[i], odds = odds_of(-factor * std::abs(z)), p = (z > 0 ? 1 : odds) / (1 + odds);
        curve.value += factor * (std::max(z, 0.0) - wanted[i] * z) + std::log1p(odds);
        curve.slope += (p - wanted[i]) * z;
        curve.curvature += p * (1 - p) * z * z;
      }
      break;
    case Loss::cross_entropy: {
      const double top = std::ranges::max(found);
      double total = 0, mean = 0, square = 0, own = 0;
      for (Index i = 0; i < outputs(); ++i) {
        const double z = found[i] - top, odds = z == 0 ? 1 : odds_of(factor * z);
        total += odds;
        mean += odds * z;
        square += odds * z * z;
        own += wanted[i] * z;
      }
      mean /= total;
      curve = {std::log(total) - factor * own, mean - own, square / total - mean * mean};
    }
  }
  return {weights_[row] * curve.value, weights_[row] * curve.slope, weights_[row] * curve.curvature};
}

double HeldOutLoss::operator()(const HeldOutputs& outputs) const {
  double sum = 0;
  const Index count = std::ssize(outputs) / targets_.cols();
  for (Index row = 0; row < count; ++row) sum += of_row(outputs, row);
  return infinite_if_nan(sum / static_cast<double>(count));
}

double HeldOutLoss::significance(const HeldOutputs& outputs, const HeldOutputs& others) const {
  double gain = 0, squares = 0;
  for (Index row = 0; row < rows(); ++row) {
    const double own = of_row(others, row) - of_row(outputs, row);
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
    Curve sum;
    for (Index row = 0; row < rows(); ++row) {
      const Curve own = at(outputs, row, factor);
      sum = {sum.value + own.value, sum.slope + own.slope, sum.curvature + own.curvature};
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
