#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

// A loss and its gradient as parts that are still to be summed, which a solver does while it updates.
struct Evaluation {
  Matrix loss;      // parts x 1
  Matrix gradient;  // parts x parameters
};

// A function to minimise. Weights are 1 x parameters; results have their dtype and device.
//
// Results may be views of the objective's work space, valid until its next call. On a GPU a solver records
// calls and replays them, so after the first call with given matrices a method must queue the same
// operations every time, and neither allocate, wait, nor read values on the host.
class Objective {
 public:
  virtual ~Objective() = default;

  virtual Evaluation evaluate(const Matrix& weights) = 0;
  // The loss's parts alone.
  virtual Matrix loss(const Matrix& weights) { return evaluate(weights).loss; }
  // False lifts the rule above, at the cost of launching every kernel from the host.
  virtual bool can_be_recorded() const { return true; }
  // Whether this is a model of data, as a network is: its weights share one scale, and all of them at zero give a
  // trivial prediction. Progress is then judged against that prediction's loss, and not to the last digit.
  virtual bool is_model() const { return false; }
};

// A mean over rows of data, which a sample of them estimates.
class SampledObjective : public Objective {
 public:
  virtual Index rows() const = 0;
  // The same over the given rows alone: 1 x count, int64, on the weights' device.
  // Each must be below rows(); checking would make the host wait for the device.
  virtual Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) = 0;
  virtual Matrix loss_of_rows(const Matrix& weights, const Matrix& rows) { return evaluate_rows(weights, rows).loss; }
};

// Two ways to the same products, up to rounding. `stored` keeps the derivatives of every output, which takes more memory
// and less arithmetic. `automatic` chooses by cost and memory.
enum class CurvatureForm { automatic, stored, matrix_free };

// "auto", "stored", "matrix_free"
std::string_view to_string(CurvatureForm form);
CurvatureForm parse_curvature_form(std::string_view name);

// l2 / 2 * |weights|^2 plus the mean of a convex loss of some outputs. Its Gauss-Newton matrix G is the mean of J' B J,
// where J is the outputs' Jacobian and B is the loss's second derivative. G leaves l2 out.
class CurvedObjective : public SampledObjective {
 public:
  virtual double l2() const = 0;
  // Fixes the weights and the rows for the products that follow, and returns their form. Empty `rows` mean all.
  virtual CurvatureForm set_curvature(const Matrix& weights, const Matrix& rows, CurvatureForm form) = 0;
  // The parts of G times the direction.
  virtual Matrix gauss_newton(const Matrix& direction) = 0;
};

// l2 / 2 * |weights|^2 plus a loss whose Gauss-Newton matrix is A'A. For a sum of squared residuals with the Jacobian
// J, A is sqrt(2) J.
class LeastSquaresObjective : public Objective {
 public:
  virtual Index factor_rows() const = 0;
  // Fills `block` with A's rows from `first` on. That and their count are multiples of factor_unit().
  virtual void factor(const Matrix& weights, Index first, const Matrix& block) = 0;
  virtual Index factor_unit() const { return 1; }
  // If it has a quicker way than through A, fills the lower triangle of `square` with A'A and returns true.
  virtual bool gram(const Matrix& /*weights*/, const Matrix& /*square*/) { return false; }
  // The same, but it may ask `goes_on` now and then, and leave `square` unfinished once that is false.
  virtual bool cancellable_gram(const Matrix& weights, const Matrix& square, const std::function<bool()>& /*goes_on*/) {
    return gram(weights, square);
  }
  virtual double l2() const { return 0; }

  // For Bayesian regularisation. The loss is taken for squared errors of unknown variance in this many observations,
  virtual double observations() const { return static_cast<double>(factor_rows()); }
  // unless it is a negative log-likelihood divided by this number.
  virtual std::optional<double> likelihood_rows() const { return std::nullopt; }
};

// These sum the parts. The gradient is 1 x parameters.
double value_of(Objective& objective, const Matrix& weights);
Matrix gradient_of(Objective& objective, const Matrix& weights);

}  // namespace TANDEM_PUBLIC tandem
