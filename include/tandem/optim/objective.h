#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

// A loss and its gradient as partial sums, or "parts". A solver adds up the rows of each matrix as it updates.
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
  // The parts of the loss, without the gradient.
  virtual Matrix loss(const Matrix& weights) { return evaluate(weights).loss; }
  // Return false if calls cannot be recorded and replayed. The solver then launches every kernel from the host.
  virtual bool can_be_recorded() const { return true; }
  // Whether this is a model of data, as a network is: its weights share one scale, and zero weights give a trivial
  // prediction. Progress is then measured against that prediction's loss, and not to the last digit.
  virtual bool is_model() const { return false; }
};

// An objective that is a mean over rows of data, so that a sample of the rows estimates it.
class SampledObjective : public Objective {
 public:
  virtual Index rows() const = 0;
  // The loss and the gradient over a sample. `rows` is 1 x count, int64, on the weights' device. Each entry must be
  // below rows(), which is not checked because the host would have to wait for the device.
  virtual Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) = 0;
  virtual Matrix loss_of_rows(const Matrix& weights, const Matrix& rows) { return evaluate_rows(weights, rows).loss; }
};

// How Gauss-Newton products are computed; the results agree up to rounding. `stored` keeps the derivatives of every
// output, which takes more memory and less arithmetic than `matrix_free`. `automatic` chooses by cost and memory.
enum class CurvatureForm { automatic, stored, matrix_free };

// The names are "auto", "stored" and "matrix_free".
std::string_view to_string(CurvatureForm form);
CurvatureForm parse_curvature_form(std::string_view name);

// An objective for Newton-CG: l2 / 2 * |weights|^2 plus the mean of a convex loss of some outputs. Its Gauss-Newton
// matrix G, which leaves l2 out, is the mean of J' B J, where J is the outputs' Jacobian and B is the loss's Hessian.
class CurvedObjective : public SampledObjective {
 public:
  virtual double l2() const = 0;
  // Fixes the weights and the rows (all, if `rows` is empty) for the products that follow. Returns the form chosen.
  virtual CurvatureForm set_curvature(const Matrix& weights, const Matrix& rows, CurvatureForm form) = 0;
  // The parts of G times the direction.
  virtual Matrix gauss_newton(const Matrix& direction) = 0;
};

// An objective for Levenberg-Marquardt: l2 / 2 * |weights|^2 plus a loss whose Gauss-Newton matrix is A'A. The matrix A
// is called the factor. For a sum of squared residuals with the Jacobian J, A is sqrt(2) J.
class LeastSquaresObjective : public Objective {
 public:
  virtual Index factor_rows() const = 0;
  // Fills `block` with the rows of A from `first` on. `first` and the block's height are multiples of factor_unit().
  virtual void factor(const Matrix& weights, Index first, const Matrix& block) = 0;
  virtual Index factor_unit() const { return 1; }
  // An objective that can form A'A faster than from A fills the lower triangle of `square` with it and returns true.
  // It may call `should_continue`, if given, now and then, and leave `square` unfinished once the answer is false.
  virtual bool gram(const Matrix& /*weights*/, const Matrix& /*square*/,
                    const std::function<bool()>& /*should_continue*/ = {}) {
    return false;
  }
  virtual double l2() const { return 0; }

  // Bayesian regularisation takes the loss for squared errors of unknown variance in this many observations.
  virtual double observations() const { return static_cast<double>(factor_rows()); }
  // If the loss is instead a negative log-likelihood divided by a number of rows, this returns that number.
  virtual std::optional<double> likelihood_rows() const { return std::nullopt; }
};

// The objective's value, and its gradient (1 x parameters), with the parts summed.
double value_of(Objective& objective, const Matrix& weights);
Matrix gradient_of(Objective& objective, const Matrix& weights);

}  // namespace TANDEM_PUBLIC tandem
