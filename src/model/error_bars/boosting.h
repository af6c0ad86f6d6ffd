#pragma once

// Fits the logarithm of the errors' size as a sum of ramps, by component-wise boosting (Buehlmann and Hothorn 2007).

#include "model/error_bars/error_bar.h"

namespace tandem {

// One signal of all rows, on the scale of its own quantiles.
struct RankedSignal {
  RankedSignal(Index number, std::span<const double> values);

  Index cells() const { return std::ssize(knots) - 1; }

  Index signal;
  std::vector<double> knots;  // Rising quantiles, from the least value to the greatest.
  std::vector<float> places;  // Each row's, from 0 at the first knot up to, but not including, cells().
};

struct BoostedSizes {
  double intercept = 0;
  std::vector<Ramp> ramps;
  std::vector<double> cross_fitted;  // Each row's logarithm, by ramps that were fitted without it.
};

// `errors` are at least 0, and not all 0. The rows are in random order, and their weights have the mean 1.
BoostedSizes boost_sizes(std::span<const RankedSignal* const> signals, std::span<const double> errors,
                         std::span<const double> weights);

}  // namespace tandem
