#pragma once

#include "matrix/operations/symmetric.h"
#include "model/train/surrogate/tanh_network.h"

namespace tandem {

// Levenberg-Marquardt with geodesic acceleration (Transtrum and Sethna 2012), for a network of one size. The loss of a
// precise fit lies along a narrow curved valley, and the acceleration bends each step to follow it.
class GeodesicSolver {
 public:
  GeodesicSolver(TanhResiduals& residuals_of, TanhWeights start);

  const TanhWeights& weights() const { return weights_; }
  double squares() const { return squares_; }
  // The operations of an iteration: the Gram matrix, the factorisations, and the passes that are bound by memory.
  static double work(Index rows, Index size);

  // Returns whether it found a better point.
  bool iterate();
  // The errors on the first rows of the residuals' samples, each as if it were left out, by the network's linear model.
  Matrix left_out_errors(const Samples& samples);

 private:
  Matrix linearize();  // Gives J'J.
  double penalty() const;
  // The solution is the last row of `system_`, below the factor.
  Matrix factor_and_solve(const Matrix& curvature, const Matrix& side, double shift) const;

  TanhResiduals& residuals_of_;
  TanhWeights weights_;
  Index size_;
  Matrix residuals_, jacobian_, system_;
  Gram gram_;
  double squares_, weight_squares_, damping_;
};

}  // namespace tandem
