#pragma once

// Fits the logarithm of the errors' size as a sum of ramps, by component-wise boosting (Buehlmann and Hothorn 2007).

#include "model/error_bars/ramp_choices.h"

namespace tandem {

struct BoostedSizes {
  double intercept = 0;
  std::vector<Ramp> ramps;
  std::vector<double> cross_fitted;  // Each row's logarithm, by ramps that were fitted without it.
};

// `errors` are above 0. The rows are in random order, and their weights have the mean 1.
BoostedSizes boost_sizes(std::span<const RankedSignal* const> signals, std::span<const double> errors,
                         std::span<const double> weights);

}  // namespace tandem
