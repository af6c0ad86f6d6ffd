#pragma once

// The fits of one of target_groups(). Each kind of network must beat the simpler ones clearly on held-out rows.

#include <optional>

#include "model/train/surrogate/lengths.h"

namespace tandem {

// Fits that are linear in their weights: a plane, or Gaussian units on the targets or on their principal components.
// `covariance` was found on the first rows. It gives nothing if it is cancelled.
std::optional<Fit> fit_in_closed_form(const Split& split, const Covariance& covariance, const FitContext& context);

// The split with targets * mix as its targets.
Split mixed(const Split& split, const Matrix& mix);
// Adds a fit of such mixes to `whole`, which is a fit of the targets themselves, or is empty.
void add_fit(Fit& whole, const Fit& part, const Matrix& mix);

}  // namespace tandem
