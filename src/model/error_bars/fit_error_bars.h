#pragma once

#include "model/error_bars/error_bar.h"
#include "model/error_bars/fit_domain.h"

namespace tandem {

// Rows with predictions that were made without them. The matrices are float64, on the CPU, with a row for each.
struct HeldPredictions {
  Matrix inputs;                // Scaled, in the columns of a Domain.
  Matrix targets, predictions;  // Scaled. A prediction is the mean, and not its logarithm, under Poisson's loss too.
  std::vector<double> weights = {};  // Empty, or one for each row.
};

// Fewer rows say nothing of the errors.
constexpr Index fewest_held_predictions = 5;

// The signals of the held-out rows, other than their predictions.
struct HeldSignals {
  std::vector<Index> offered = {};       // Those that a ramp may take.
  std::vector<Location> locations = {};  // One for each row, unless no signal is offered.
  Matrix points = {};
};

HeldSignals signals_in(const FittedDomain& fitted, const Matrix& inputs);

// A bar for each target. The inputs of `held` are not read.
std::vector<ErrorBar> fit_error_bars(const HeldPredictions& held, const HeldSignals& signals,
                                     const Scaling& target_scaling);

}  // namespace tandem
