#include "model/train/surrogate/geodesic.h"

#include <cmath>

#include "matrix/matrix.h"
#include "model/train/surrogate/leave_out.h"
#include "model/train/surrogate/ridge.h"
#include "optim/numerics.h"
#include "tandem/matrix/operations.h"

namespace tandem {

GeodesicSolver::GeodesicSolver(TanhResiduals& residuals_of, TanhWeights start)
    : residuals_of_(residuals_of),
      weights_(std::move(start)),
      size_(weights_.values.cols()),
      residuals_(residuals_of(weights_)),
      jacobian_(residuals_.create(residuals_.cols(), size_)),
      system_(residuals_.create(size_ + 1, size_)),
      gram_(size_, residuals_),
      squares_(dot(residuals_, residuals_)),
      weight_squares_(dot(weights_.values, weights_.values)),
      damping_(squares_) {}

double GeodesicSolver::work(Index rows, Index size) {
  const auto weights = static_cast<double>(size);
  return weights * (static_cast<double>(rows) * (weights + 300) + 2 * weights * weights);
}

bool GeodesicSolver::iterate() {
  constexpr int most_trials = 12;
  const Matrix curvature = linearize(), from = weights_.values, pull = residuals_ * jacobian_;
  const double penalty = this->penalty();
  add(pull, from, pull, 1, penalty);
  for (int trial = 0; trial < most_trials; ++trial, damping_ *= 3) {
    const Matrix velocity = factor_and_solve(curvature, pull, penalty + damping_);
    TanhWeights moved{weights_.features, weights_.width, from - velocity};
    // What the linear model misses at the end of the step is half the residuals' second derivative along it.
    const Matrix missed = residuals_of_(moved);
    add(missed, residuals_, missed, 1, -1);
    multiply(velocity, jacobian_, missed, {.transpose_b = true, .beta = 1});
    const Matrix bend = missed * jacobian_;
    forward_substitute(system_, bend);
    back_substitute(system_, bend);
    add(moved.values, bend, moved.values, 1, -1);
    const Matrix residuals = residuals_of_(moved);
    const double squares = dot(residuals, residuals), weight_squares = dot(moved.values, moved.values);
    if (!(squares + penalty * weight_squares < squares_ + penalty * weight_squares_)) continue;
    std::tie(weights_, residuals_, squares_, weight_squares_) = std::tie(moved, residuals, squares, weight_squares);
    damping_ /= trial == 0 ? 2 : 1;
    return true;
  }
  return false;
}

Matrix GeodesicSolver::left_out_errors(const Samples& samples) {
  const Index observations = rows_to_leave_out(samples) * samples.orders();
  residuals_of_(weights_);  // The last trial may have been refused.
  const Matrix curvature = linearize(), system = jacobian_.create(size_ + observations);
  double ridge = penalty() + 1e-13;
  factor_with_ridge(
      system, ridge, [] { return true; },
      [&] {
        system.copy_from(curvature);
        system.copy_from(jacobian_, {0, observations, size_});
      });
  return left_out_by_leverage(system.slice(size_, system.rows()), window(residuals_, 0, observations, 1),
                              Observations(samples).factors, samples.orders());
}

Matrix GeodesicSolver::linearize() {
  residuals_of_.jacobian(weights_, jacobian_);
  gram_.add(jacobian_, true);
  return gram_.total();
}

// MacKay's ratio of the noise to the weights' variance, for data that settle a fixed share of the weights. While the
// error is large it is misfit, and must not pull the weights to zero.
double GeodesicSolver::penalty() const {
  constexpr double settled_share = 0.3;
  const double noise = squares_ / static_cast<double>(residuals_.cols());
  const double variance = weight_squares_ / static_cast<double>(size_);
  return settled_share * noise / (variance + std::sqrt(noise));
}

Matrix GeodesicSolver::factor_and_solve(const Matrix& curvature, const Matrix& side, double shift) const {
  system_.copy_from(curvature);
  system_.copy_from(side, {.at = size_});
  add_to_diagonal(system_.slice(0, size_), shift);
  factor_cholesky(system_);
  back_substitute(system_, system_.row(size_));
  return system_.row(size_);
}

}  // namespace tandem
