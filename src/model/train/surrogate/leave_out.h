#pragma once

// The errors that a linear least-squares fit would make on rows that it left out, in closed form (Allen 1974). A row is
// left out with all of its derivatives.

#include "model/train/surrogate/samples.h"

namespace tandem {

// How many of the first rows are worth leaving out.
Index rows_to_leave_out(const Samples& samples);

// Both give a row of errors, on the CPU, for each `orders` rows of `whitened`. `factors` are those of Observations.

// For a fit in the observations' space. With L L' as their covariances, `whitened` is the first rows of I / L', and
// `weights` has the observations' weights in a row for each target.
Matrix left_out_by_weights(const Matrix& whitened, const Matrix& weights, const Matrix& factors, Index orders);
// For a fit in the parameters' space. With L L' = J'J + ridge, `whitened` is the first rows of J / L', and `residuals`
// has a row for each of those.
Matrix left_out_by_leverage(const Matrix& whitened, const Matrix& residuals, const Matrix& factors, Index orders);

}  // namespace tandem
