#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/error.h"
#include "tandem/optim/objective.h"

namespace TANDEM_PUBLIC tandem {

// One entry of a run's history: the losses before an iteration's update, and the details of that update.
struct Iteration {
  double loss = 0;
  std::optional<double> validation_loss = {};
  double seconds = 0;  // The time since the start, interpolated between the host's polls of the device.
  // The solver's own figures, by name. Newton-CG has those of simpleNN's log: f and gnorm (the loss and the gradient's
  // norm after the update), alpha, ratio, lambda (after the update), cg_steps, actred and prered. Levenberg-Marquardt
  // has damping and trials, and if Bayesian also l2 and effective_parameters. L-BFGS has alpha and evaluations.
  std::vector<std::pair<std::string, double>> details = {};
};

enum class StopReason {
  iteration_limit,
  target_loss,
  time_limit,
  no_improvement,
  interrupted,
  diverged,
  zero_gradient,
  line_search_failed,
  stagnation,
  converged,
  callback,
  small_gradient,
  evaluation_limit
};

// The enumerator's name.
std::string_view to_string(StopReason reason);

// How well a run ended, from best to worst.
enum class Verdict {
  sound,
  unfinished,   // The run met a limit, or found no step, while still far from done.
  no_progress,  // The returned weights are no better than the initial ones.
  diverged,     // The loss stopped being finite, or grew a thousandfold.
};

// The enumerator's name.
std::string_view to_string(Verdict verdict);

class DivergenceError : public Error {
 public:
  using Error::Error;
};

// What minimize() reports about a run.
struct Summary {
  StopReason stop_reason = StopReason::iteration_limit;
  std::string message;  // The stop reason as a sentence, with its figures.
  Verdict verdict = Verdict::sound;
  std::string complaint = {};  // The cause of the verdict as a sentence, or empty if the run is sound.

  Index iterations = 0;
  Index kept_iteration = 0;  // The returned weights are those after this many iterations.
  double initial_loss = 0;
  double final_loss = 0;                       // The training loss of the returned weights.
  std::optional<double> validation_loss = {};  // The validation loss of the returned weights.
  double seconds = 0;
  std::vector<Iteration> history;  // One entry for each iteration.
  Iteration last = {};             // The losses after the last update.

  std::optional<CurvatureForm> curvature_form = {};          // The form of Newton-CG's Gauss-Newton products.
  std::optional<double> l2 = {}, effective_parameters = {};  // The last estimates of Bayesian regularisation.
};

}  // namespace TANDEM_PUBLIC tandem
