#pragma once

// The ramps that one signal offers to a step of boosting, and the best of them.

#include <span>

#include "model/error_bars/error_bar.h"

namespace tandem {

// A trend is a ramp over several of a few cells. A jump is a ramp over one of many, which finds a sharp change.
enum class RampKind { trend, jump };

// One signal of all rows, on the scale of its own quantiles.
struct RankedSignal {
  Index signal;
  RampKind kind;
  std::vector<double> knots = {};  // Rising quantiles, from the least value to the greatest.
  std::vector<float> places = {};  // Each row's, from 0 at the first knot up to, but not including, cells().

  Index cells() const { return std::ssize(knots) - 1; }
};

// The signal for each kind of ramp, or for none if it is constant.
std::vector<RankedSignal> rank_signal(Index signal, std::span<const double> values);

// Adds `shift`, and a ramp between two knots, to the logarithm of the errors' size.
struct BoostingStep {
  const RankedSignal* signal = nullptr;
  Index from = 0, to = 1;
  double rise = 0, shift = 0;
  double gain = 0;  // In the log likelihood.
};

class RampChoices {
 public:
  RampChoices(const RankedSignal& signal, std::span<const double> weights);

  // The whole step that gains the most. `ratios` are the rows' errors over their sizes so far, times their weights.
  BoostingStep best(std::span<const double> ratios) const;

 private:
  struct Choice {
    Index from, to;
    double weight, squares;  // The weighted sum of the ramp over the rows, and that of its squares about its mean.
  };

  const RankedSignal* signal_;
  double total_weight_ = 0;
  std::vector<Choice> choices_;
};

}  // namespace tandem
