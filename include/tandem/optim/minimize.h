#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/error.h"
#include "tandem/core/progress.h"
#include "tandem/optim/objective.h"

namespace TANDEM_PUBLIC tandem {

// The state before an iteration's update.
struct Iteration {
  double loss = 0;
  std::optional<double> validation_loss = {};
  double seconds = 0;  // Since the start; interpolated between the host's looks at the device.
  // The solver's own figures for the update that followed. Newton-CG has those of simpleNN's log: f and gnorm (the loss
  // and the gradient's length afterwards), alpha, ratio, lambda (afterwards), cg_steps, actred and prered.
  // Levenberg-Marquardt has damping and trials, and if Bayesian l2 and effective_parameters. L-BFGS has alpha and
  // evaluations.
  std::vector<std::pair<std::string, double>> details = {};
};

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
  callback
};

// The enumerator's name.
std::string_view to_string(StopReason reason);

// How well a run ended, from best to worst.
enum class Verdict {
  sound,
  unfinished,   // It met a limit, or found no step, while still far from done.
  no_progress,  // The returned weights are no better than the first.
  diverged,     // The loss stopped being finite, or grew a thousandfold.
};

// "sound", "unfinished", "no_progress", "diverged"
std::string_view to_string(Verdict verdict);

class DivergenceError : public Error {
 public:
  using Error::Error;
};

struct Summary {
  StopReason stop_reason = StopReason::iteration_limit;
  std::string message;  // The reason as a sentence, with its figures.
  Index iterations = 0;
  Index kept_iteration = 0;  // The returned weights are those after this many iterations.
  double initial_loss = 0;
  double final_loss = 0;  // Of the returned weights, as is validation_loss.
  std::optional<double> validation_loss = {};
  double seconds = 0;
  std::vector<Iteration> history;
  Iteration last = {};                                       // After the last update.
  std::optional<CurvatureForm> curvature_form = {};          // That of Newton-CG's products.
  std::optional<double> l2 = {}, effective_parameters = {};  // As Bayesian regularisation last estimated them.
  Verdict verdict = Verdict::sound;
  std::string complaint = {};  // Unless it is sound, the cause as a sentence.
};

// Named by Igel and Huesken (2000). "Plus" undoes a step that overshot; "improved plus" only if the loss
// rose.
enum class RpropVariant { plus, minus, improved_plus, improved_minus };

// "rprop+", "rprop-", "irprop+" (also parsed from "rprop"), "irprop-"
std::string_view to_string(RpropVariant variant);
RpropVariant parse_rprop_variant(std::string_view name);

// Riedmiller and Braun (1993). The defaults suit nearly every problem.
struct RpropOptions {
  RpropVariant variant = RpropVariant::improved_plus;
  double initial_step = 0.1;
  double min_step = 1e-6;
  double max_step = 50;
  double growth = 1.2;     // While a weight's gradient keeps its sign.
  double shrinkage = 0.5;  // When the sign changes.
};

// An epoch is ceil(rows / batch_size) steps, and each step draws distinct rows afresh.
struct SgdOptions {
  double learning_rate = 0.01;
  double decay = 0;  // The rate at step t is learning_rate / (1 + decay * t).
  double momentum = 0;
  Index batch_size = 128;  // Capped at the number of rows.
  std::uint64_t seed = 0;
  // Estimate each epoch's loss from this many rows, the same each time, in place of a pass over all.
  std::optional<Index> loss_rows = {};
};

// Kingma and Ba (2015). Batches are drawn as for SGD.
struct AdamOptions {
  double learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;  // In the objective's unit, as Newton-CG's damping is.
  Index batch_size = 128;
  std::uint64_t seed = 0;
  std::optional<Index> loss_rows = {};
  bool anneal = false;  // The rate falls in a straight line, to zero at the iteration limit.
};

// The subsampled Gauss-Newton method of Wang, Tan and Lin (2020), with their defaults. An iteration solves
// (G + l2 + damping) d = -gradient by conjugate gradients, and halves d until the loss falls enough.
struct NewtonOptions {
  std::optional<Index> curvature_rows = {};  // Those that G is taken over: a twentieth. Capped at the number of rows.
  // In units of the objective's first size, if it is no model and that lies outside 1e-6 to 1e6.
  double damping = 1;
  double damping_drop = 2.0 / 3;  // If the loss fell by three quarters of what was predicted.
  double damping_boost = 1.5;     // If it fell by less than a quarter.
  double cg_tolerance = 0.1;      // Of the residual's length, relative to the gradient's.
  Index max_cg_steps = 250;
  double sufficient_decrease = 1e-4;
  CurvatureForm form = CurvatureForm::automatic;
  std::uint64_t seed = 0;

  // The rest go beyond the published method.
  // Take the loss and the gradient over a fresh sample each time: this many rows at first, and twice as many whenever
  // the growth for each iteration has compounded to that.
  std::optional<Index> gradient_rows = {};
  double gradient_growth = 1.05;

  bool operator==(const NewtonOptions&) const = default;
};

// Each weight moves one step against its gradient's sign.
struct ManhattanOptions {
  double step = 0.001;
};

// Gradient descent over all the rows.
struct BackpropOptions {
  double learning_rate = 0.01;
  double momentum = 0.9;
};

// Fahlman (1988), with Encog's defaults converted from a summed loss to a mean.
struct QuickpropOptions {
  double learning_rate = 0.175;
  double max_growth = 2;
  std::optional<double> decay = {};  // Times a weight, added to its gradient: 0.0002 / rows, or 0 if there are no rows.
};

struct LbfgsOptions {
  Index memory = 10;  // The steps that it remembers.
  // The constants of the strong Wolfe conditions.
  double sufficient_decrease = 1e-4;
  double flattening = 0.9;
};

// Levenberg-Marquardt. An iteration solves (A'A + l2 + damping) d = -gradient, with more damping until the loss falls.
// Unless there is a penalty or the objective is a model, each weight is damped by its change relative to its own size,
// and the damping is relative to the greatest curvature, so that no choice of units matters.
struct LmOptions {
  std::optional<double> damping = {};  // At the start: 1 where it is relative, and otherwise 0.01.
  double damping_drop = 1.0 / 3;       // After a step is taken.
  double damping_boost = 4;            // After one is refused, or the factorisation fails.
  // Estimate l2 from the data at each iteration (MacKay 1992; Foresee and Hagan 1997). Losses then leave it out.
  bool bayesian = false;
};

// Each improves `weights` in place, on the device that holds them, and never leaves them non-finite.
// A loss that is not finite at the start is a DataError. A run that diverges leaves the best weights and throws
// DivergenceError, and one that ends far from done warns.
Summary minimize(Objective& objective, const Matrix& weights, const RpropOptions& options = {},
                 const Stopping& stopping = {});
Summary minimize(SampledObjective& objective, const Matrix& weights, const SgdOptions& options,
                 const Stopping& stopping = {});
Summary minimize(SampledObjective& objective, const Matrix& weights, const AdamOptions& options,
                 const Stopping& stopping = {});
Summary minimize(CurvedObjective& objective, const Matrix& weights, const NewtonOptions& options,
                 const Stopping& stopping = {});
Summary minimize(Objective& objective, const Matrix& weights, const ManhattanOptions& options,
                 const Stopping& stopping = {});
Summary minimize(Objective& objective, const Matrix& weights, const BackpropOptions& options,
                 const Stopping& stopping = {});
Summary minimize(Objective& objective, const Matrix& weights, const QuickpropOptions& options,
                 const Stopping& stopping = {});
Summary minimize(Objective& objective, const Matrix& weights, const LbfgsOptions& options,
                 const Stopping& stopping = {});
// A problem whose matrices would not fit is a MemoryError before any work.
Summary minimize(LeastSquaresObjective& objective, const Matrix& weights, const LmOptions& options,
                 const Stopping& stopping = {});

}  // namespace TANDEM_PUBLIC tandem
