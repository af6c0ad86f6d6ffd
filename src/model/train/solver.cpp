#include "model/train/solver.h"

namespace tandem {

Summary Solver::run(const Objectives& objectives, const Matrix& weights, Stopping stopping) const {
  stopping.validation = objectives.validation;
  if (stopping.validation == nullptr) stopping.patience = Stopping().patience;  // minimize() refuses any other.
  return std::visit(
      [&]<class Options>(const Options& method) {
        if constexpr (std::is_same_v<Options, LmOptions>) {
          return minimize(objectives.least_squares(), weights, method, stopping);
        } else {
          return minimize(objectives.training, weights, method, stopping);
        }
      },
      options);
}

void divide_losses(Iteration& iteration, double training, double validation) {
  iteration.loss /= training;
  if (iteration.validation_loss) *iteration.validation_loss /= validation;
}

void divide_losses(Summary& summary, double training, double validation) {
  summary.initial_loss /= training;
  summary.final_loss /= training;
  if (summary.validation_loss) *summary.validation_loss /= validation;
  divide_losses(summary.last, training, validation);
  for (Iteration& iteration : summary.history) divide_losses(iteration, training, validation);
}

}  // namespace tandem
