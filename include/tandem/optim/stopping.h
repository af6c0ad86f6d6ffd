#pragma once

#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include "tandem/core/progress.h"
#include "tandem/optim/objective.h"
#include "tandem/optim/summary.h"

namespace TANDEM_PUBLIC tandem {

// A solver's variables, as named arrays on the CPU.
using SolverState = std::map<std::string, Matrix>;

// When a solver stops, and what it reports and saves on the way. For SGD and Adam, an iteration is an epoch.
struct Stopping {
  static constexpr Index automatic = std::numeric_limits<Index>::min();

  // `automatic` means 100, or 10,000 for Levenberg-Marquardt on an objective that is not a model.
  Index max_iterations = automatic;
  // Stop once the loss is below this.
  std::optional<double> target_loss = {};
  // Stop after this many seconds. The clock is read between iterations, about twenty times a second.
  std::optional<double> max_seconds = {};
  // An objective on held-out data. Its loss is taken at every iteration, and decides which weights are the best.
  Objective* validation = nullptr;
  // Stop after this many iterations without a new lowest validation loss.
  Index patience = 50;
  // Stop after this many iterations without a new lowest training loss.
  std::optional<Index> stagnation = {};
  // For the patience and the stagnation, a loss is a new lowest only if it is lower by more than this.
  double tolerance = 0;

  // Return the weights with the lowest loss, not the last ones. The best weights are also returned with validation, and
  // whenever anything but the iteration limit or the target ends the run. Without validation, Levenberg-Marquardt and
  // Newton-CG with gradient_rows always return the last weights, unless they diverge.
  bool keep_best = false;
  // Reports the iterations done. Cancelling ends the run with StopReason::interrupted.
  ProgressCallback progress = {};
  // Called after each iteration with the number done, the losses reached and the update's details. False stops the run.
  std::function<bool(Index, const Iteration&)> callback = {};

  // Called between iterations with all that the run needs to resume: every checkpoint_seconds, and at the end.
  std::function<void(const SolverState&)> checkpoint = {};
  double checkpoint_seconds = 10;
  // A checkpoint to resume from. With the same objective and options, the run ends as if it had never paused.
  const SolverState* resume = nullptr;
  // A warm start: the solver's moments, steps or damping, for a later run from the returned weights, perhaps on other
  // data. The run reads this state at its start, unless it is empty or does not match, and replaces it at the end.
  SolverState* carried = nullptr;

  // True if the iteration limit is the end of a schedule, so that reaching it never counts as Verdict::unfinished.
  bool is_planned = false;
  // If false, minimize() neither warns nor throws DivergenceError, and the caller should read Summary::verdict.
  bool reports_verdict = true;
};

}  // namespace TANDEM_PUBLIC tandem
