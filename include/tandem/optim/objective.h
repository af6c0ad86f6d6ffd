#pragma once

#include "tandem/matrix/matrix.h"

namespace tandem {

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
};

// A mean over rows of data, which a sample of them estimates.
class SampledObjective : public Objective {
 public:
  virtual Index rows() const = 0;
  // The same over the given rows alone: 1 x count, int64, on the weights' device.
  // Each must be below rows(); checking would make the host wait for the device.
  virtual Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) = 0;
};

// These sum the parts. The gradient is 1 x parameters.
double value_of(Objective& objective, const Matrix& weights);
Matrix gradient_of(Objective& objective, const Matrix& weights);

}  // namespace tandem
