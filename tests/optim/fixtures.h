#pragma once

#include <cmath>
#include <vector>

#include "tandem/matrix/operations.h"
#include "tandem/optim/minimize.h"

namespace tandem {

// `factor` times |J (weights - minimum)|^2, for every solver. It is computed on the host in float64.
class ScaledSquares final : public CurvedObjective, public LeastSquaresObjective {
 public:
  ScaledSquares(const Matrix& jacobian, const Matrix& minimum, double factor = 1)
      : jacobian_(wide(jacobian)), minimum_(wide(minimum)), factor_(factor) {}

  Evaluation evaluate(const Matrix& weights) override {
    const Matrix residuals = (wide(weights) - minimum_) * transpose(jacobian_);
    return {placed(residuals * transpose(residuals), factor_, weights),
            placed(residuals * jacobian_, 2 * factor_ * slope_sign, weights)};
  }
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& /*rows*/) override { return evaluate(weights); }
  Index rows() const override { return 1; }
  bool can_be_recorded() const override { return false; }
  double l2() const override { return 0; }
  CurvatureForm set_curvature(const Matrix&, const Matrix&, CurvatureForm) override { return CurvatureForm::stored; }
  Matrix gauss_newton(const Matrix& direction) override {
    return placed(wide(direction) * transpose(jacobian_) * jacobian_, 2 * factor_, direction);
  }
  Index factor_rows() const override { return jacobian_.rows(); }
  void factor(const Matrix& weights, Index first, const Matrix& block) override {
    block.copy_from(placed(jacobian_.slice(first, first + block.rows()), std::sqrt(2 * factor_), weights));
  }

  template <class Options>
  Summary solve(const Matrix& weights, const Options& options, const Stopping& stopping = {}) {
    using Base = std::conditional_t<std::is_same_v<Options, LmOptions>, LeastSquaresObjective, CurvedObjective>;
    return minimize(static_cast<Base&>(*this), weights, options, stopping);
  }

  double slope_sign = 1;

 private:
  static Matrix wide(const Matrix& values) { return values.to(Device()).to(Dtype::float64); }
  static Matrix placed(const Matrix& values, double factor, const Matrix& like) {
    const Matrix product = values.create();
    add(values, values, product, factor, 0);
    return product.to(like.dtype()).to(like.device());
  }

  Matrix jacobian_, minimum_;
  double factor_;
};

}  // namespace tandem
