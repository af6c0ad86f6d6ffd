#pragma once

// On a grid, the other rows at a row's levels all but give it away. So leaving it out says nothing of the errors between
// the levels, and those are judged by how far two fits part there.

#include "model/train/surrogate/samples.h"

namespace tandem {

// The first `count` rows, each moved to a random place beside its level in every column that has levels. It is empty if
// no column has. `raw` is in its own units, where consecutive whole numbers have nothing between them.
Matrix rows_between_levels(const Matrix& raw, Index count, std::uint64_t seed);

// The error to expect between the levels, from that at a level and the gap between fits there.
double error_with_gap(double error, double gap);

// Adds to each held-out error of `fit` how far it parts from `other`, on the way from that row to its row of `between`.
void add_errors_between_levels(Fit& fit, const Fit& other, const Samples& samples, const Matrix& between);

}  // namespace tandem
