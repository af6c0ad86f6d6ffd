#pragma once

#include "model/model.h"
#include "model/train/pack/folds.h"

namespace tandem {

// Shifts the last biases of a Poisson model, so that its predictions for the first `count` rows add up to their targets.
// The best biases always do that. Stopping early, dropout and a mean of logarithms all leave the total too low.
// It is collective.
void balance_totals(const ModelState& model, const FoldedRows& rows, Index count, const Cluster& cluster);

}  // namespace tandem
