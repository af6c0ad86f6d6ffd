#pragma once

#include "optim/run.h"

namespace tandem {

// The units in which Levenberg-Marquardt damps weights that share no scale. A weight's unit follows the largest size
// that it has had, so the damping holds back relative changes. Unlike Marquardt's diagonal, that keeps a weight on which
// the loss hardly depends from running off to where it depends on it not at all.
class WeightScales {
 public:
  WeightScales(const Matrix& weights, SolverRun& run);

  // Whether a weight has no unit yet, so that update() needs the columns' lengths.
  bool is_incomplete() const;
  // `columns` has the lengths of the Jacobian's columns, or is empty.
  void update(const Matrix& weights, const std::vector<double>& columns, double loss);

  // On the weights' device. Times these, the Jacobian's longest column had the length 1 at the start.
  const Matrix& factors() const { return factors_; }
  // The loss as a share of what the weights could change at the start.
  double share_of(double loss) const { return loss / reach_ / reach_; }
  // The length of the weights divided by the factors.
  double length() const { return length_; }

 private:
  Matrix sizes_, factors_;
  double reach_ = 0;  // The most that the residuals changed with a weight's size, at the start.
  double length_ = 0;
};

}  // namespace tandem
