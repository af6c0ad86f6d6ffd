#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tandem/optim/objective.h"
#include "tandem/optim/stopping.h"
#include "tandem/optim/summary.h"

namespace TANDEM_PUBLIC tandem {

// The variants of RPROP, as Igel and Huesken (2000) name them. `plus` undoes a step that overshot, `improved_plus`
// undoes it only if the loss rose, and the other two never undo a step.
enum class RpropVariant { plus, minus, improved_plus, improved_minus };

// The names are "rprop+", "rprop-", "irprop+" and "irprop-". Parsing also accepts "rprop" for "irprop+".
std::string_view to_string(RpropVariant variant);
RpropVariant parse_rprop_variant(std::string_view name);

// RPROP (Riedmiller and Braun 1993) adapts a step for each weight. The defaults suit nearly every problem.
struct RpropOptions {
  RpropVariant variant = RpropVariant::improved_plus;
  double initial_step = 0.1;
  double min_step = 1e-6;
  double max_step = 50;
  double growth = 1.2;     // Multiplies a weight's step while its gradient keeps its sign.
  double shrinkage = 0.5;  // Multiplies the step when the sign changes.
};

// How SGD's learning rate changes from one epoch to the next.
enum class RateSchedule {
  constant,
  invscaling,  // The rate is divided by (t + 1)^power, where t is the count of rows in the epochs so far.
  // Where Stopping's patience or stagnation would end the run, the rate is divided by 5 instead, until it is 1e-6 or less.
  adaptive,
};

std::string_view to_string(RateSchedule schedule);
RateSchedule parse_rate_schedule(std::string_view name);

// Stochastic gradient descent. An epoch is ceil(rows / batch_size) steps, and each step draws distinct rows afresh.
struct SgdOptions {
  double learning_rate = 0.01;
  double decay = 0;  // The rate at step t is learning_rate / (1 + decay * t).
  double momentum = 0;
  Index batch_size = 128;  // Capped at the number of rows.
  std::uint64_t seed = 0;
  // If set, each epoch's loss is estimated from a fixed sample of this many rows, in place of a pass over all rows.
  std::optional<Index> loss_rows = {};
  // If set, each epoch goes through all the rows in place of drawing them: in a new random order if true, and in their
  // own order if false. The last batch overlaps the one before it, so that it is full.
  std::optional<bool> shuffle = {};
  bool nesterov = false;  // Nesterov's form of the momentum, which must then be above 0.
  RateSchedule schedule = RateSchedule::constant;
  double power = 0.5;  // For RateSchedule::invscaling.
};

// Adam (Kingma and Ba 2015). batch_size, seed, loss_rows and shuffle are as in SgdOptions.
struct AdamOptions {
  double learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;  // Relative to a very large or very small objective, as NewtonOptions::damping is.
  Index batch_size = 128;
  std::uint64_t seed = 0;
  std::optional<Index> loss_rows = {};
  bool anneal = false;  // If true, the learning rate falls linearly, to zero at the iteration limit.
  std::optional<bool> shuffle = {};
};

// Newton-CG: the subsampled Gauss-Newton method of Wang, Tan and Lin (2020), with their defaults. An iteration solves
// (G + l2 + damping) d = -gradient by conjugate gradients (CG), and halves d until the loss falls enough.
struct NewtonOptions {
  std::optional<Index> curvature_rows = {};  // The sample size for G, capped at all rows. The default is a twentieth.
  // The first damping. If the first loss or gradient is outside 1e-6 to 1e6, the damping is scaled to its size, unless
  // the objective's is_model() is true.
  double damping = 1;
  double damping_drop = 2.0 / 3;  // The damping's factor if the loss fell by 3/4 of the predicted amount or more.
  double damping_boost = 1.5;     // The damping's factor if the loss fell by less than 1/4 of the predicted amount.
  double cg_tolerance = 0.1;      // CG stops once its residual's norm is this share of the gradient's norm.
  Index max_cg_steps = 250;
  double sufficient_decrease = 1e-4;
  CurvatureForm form = CurvatureForm::automatic;
  std::uint64_t seed = 0;

  // An extension of the published method: if gradient_rows is set, each iteration takes the loss and the gradient over
  // a fresh sample. The sample starts at that size, and doubles each time that gradient_growth has compounded to 2.
  std::optional<Index> gradient_rows = {};
  double gradient_growth = 1.05;

  bool operator==(const NewtonOptions&) const = default;
};

// The Manhattan rule: each weight moves by a fixed step against the sign of its gradient.
struct ManhattanOptions {
  double step = 0.001;
};

// Classic backpropagation: gradient descent with momentum over all the rows.
struct BackpropOptions {
  double learning_rate = 0.01;
  double momentum = 0.9;
};

// Quickprop (Fahlman 1988), with Encog's defaults converted from a summed loss to a mean.
struct QuickpropOptions {
  double learning_rate = 0.175;
  double max_growth = 2;
  std::optional<double> decay = {};  // Weight decay. The default is 0.0002 / rows, or 0 if there are no rows.
};

// L-BFGS (Liu and Nocedal 1989).
struct LbfgsOptions {
  Index memory = 10;  // The number of recent steps from which the curvature is estimated.
  // The constants c1 and c2 of the line search's strong Wolfe conditions.
  double sufficient_decrease = 1e-4;
  double flattening = 0.9;
  double gradient_tolerance = 0;  // Stop once no entry of the gradient is larger than this in magnitude.
  // Begin no iteration after this many evaluations of the objective.
  std::optional<Index> max_evaluations = {};
};

// Levenberg-Marquardt. An iteration solves (A'A + l2 + damping) d = -gradient, with more damping until the loss falls.
// Unless there is a penalty or the objective is a model, each weight is damped by its change relative to its own size,
// and the damping is relative to the greatest curvature, so that no choice of units matters.
struct LmOptions {
  std::optional<double> damping = {};  // The first damping. The default is 1 if it is relative, and otherwise 0.01.
  double damping_drop = 1.0 / 3;       // The damping's factor after a step is accepted.
  double damping_boost = 4;            // The damping's factor after a step is rejected or the factorisation fails.
  // Estimates l2 from the data at each iteration (MacKay 1992; Foresee and Hagan 1997). Reported losses omit it.
  bool bayesian = false;
};

// Improves `weights` in place, on the device that holds them, and never leaves them non-finite. The type of `options`
// chooses the solver. Throws DataError if the first loss is not finite. A run that diverges leaves the best weights and
// throws DivergenceError. A run that ends far from done gives a warning.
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
// Levenberg-Marquardt throws MemoryError, before any work, if its matrices would not fit the device.
Summary minimize(LeastSquaresObjective& objective, const Matrix& weights, const LmOptions& options,
                 const Stopping& stopping = {});

}  // namespace TANDEM_PUBLIC tandem
