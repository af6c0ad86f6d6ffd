#pragma once

#include <string>
#include <variant>

#include "tandem/optim/minimize.h"

namespace tandem {

struct Objectives {
  CurvedObjective& training;
  // The training objective for Levenberg-Marquardt. The call throws unless the network is dense.
  std::function<LeastSquaresObjective&()> least_squares;
  Objective* validation = nullptr;
};

struct Solver {
  std::string name;
  std::variant<RpropOptions, ManhattanOptions, QuickpropOptions, BackpropOptions, SgdOptions, AdamOptions,
               NewtonOptions, LbfgsOptions, LmOptions>
      options;

  Summary run(const Objectives& objectives, const Matrix& weights, Stopping stopping) const;
};

// Divides the training losses and the validation losses, each by their own divisor.
void divide_losses(Iteration& iteration, double training, double validation);
void divide_losses(Summary& summary, double training, double validation);

}  // namespace tandem
