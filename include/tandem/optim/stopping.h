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

// All that a run needs to go on, as named arrays on the CPU.
using SolverState = std::map<std::string, Matrix>;

// When to stop, for every solver. An iteration of SGD or Adam is an epoch.
struct Stopping {
  static constexpr Index automatic = std::numeric_limits<Index>::min();

  // 100, or 10,000 for Levenberg-Marquardt on an objective that is no model.
  Index max_iterations = automatic;
  // Stop once the loss is below this.
  std::optional<double> target_loss = {};
  // Checked between runs of iterations, about twenty times a second.
  std::optional<double> max_seconds = {};
  // Its loss is taken at every iteration, and decides which weights are the best.
  Objective* validation = nullptr;
  // With validation: stop after this many iterations without a new best.
  Index patience = 50;
  // Return the weights with the lowest loss seen instead of the last ones. That also happens with validation,
  // and whenever anything but the iteration limit or the target ends the run. Without validation, Levenberg-Marquardt
  // and Newton-CG with gradient_rows return the last ones regardless, unless they diverge.
  bool keep_best = false;
  // Cancelling ends the run with StopReason::interrupted.
  ProgressCallback progress = {};
  // Stop after this many iterations without a new lowest training loss.
  std::optional<Index> stagnation = {};
  // Called after each iteration with their count, the losses then, and its details. Return false to stop.
  std::function<bool(Index, const Iteration&)> callback = {};

  // Called between iterations, this often and at the end.
  std::function<void(const SolverState&)> checkpoint = {};
  double checkpoint_seconds = 10;
  // Go on from such a state. With the same objective and options, the run ends as if it had never paused.
  const SolverState* resume = nullptr;
  // What the solver has learnt (moments, steps, damping), for a later run from the returned weights, perhaps on other
  // data. It is read at the start, unless it is empty or of another solver or size, and replaced at the end.
  SolverState* carried = nullptr;

  // The iteration limit is the end of a schedule, so reaching it never leaves the run unfinished.
  bool is_planned = false;
  // False leaves it to the caller to call report_verdict().
  bool reports_verdict = true;
};

}  // namespace TANDEM_PUBLIC tandem
