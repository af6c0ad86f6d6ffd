#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tandem/optim/objective.h"
#include "tandem/optim/stopping.h"
#include "tandem/optim/summary.h"

namespace TANDEM_PUBLIC tandem {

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
