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

// A bar for each target. Without a domain, the inputs are not read, and a bar depends on the prediction alone.
std::vector<ErrorBar> fit_error_bars(const HeldPredictions& held, const Scaling& target_scaling,
                                     const FittedDomain* fitted);

}  // namespace tandem
