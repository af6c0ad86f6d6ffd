#include <limits>

#include "core/names.h"
#include "device/profiled.h"
#include "device/repeater.h"
#include "optim/run.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

constexpr Names<RpropVariant, 4> variant_names{"RPROP variant", {"rprop+", "rprop-", "irprop+", "irprop-"}};

}  // namespace

std::string_view to_string(RpropVariant variant) { return variant_names[variant]; }

RpropVariant parse_rprop_variant(std::string_view name) {
  return name == "rprop" ? RpropVariant::improved_plus : variant_names.parse(name);
}

Summary minimize(Objective& objective, const Matrix& weights, const RpropOptions& options, const Stopping& stopping) {
  using Limits = std::numeric_limits<double>;
  require_within(options.min_step, Limits::min(), Limits::max(), "the smallest step");
  require_within(options.max_step, options.min_step, Limits::infinity(), "the largest step");
  require_within(options.initial_step, options.min_step, options.max_step, "the initial step");
  require_within(options.growth, 1, Limits::max(), "the step's growth");
  require_within(options.shrinkage, 0, 1, "the step's shrinkage");

  Run run(weights, stopping);
  const Matrix memory(3, weights.cols(), weights.dtype(), weights.device(), "the solver's state");
  fill(memory.row(0), options.initial_step);
  fill(memory.slice(1, 3), 0);

  const bool can_be_recorded =
      objective.can_be_recorded() && (stopping.validation == nullptr || stopping.validation->can_be_recorded());
  Repeater iteration(weights.device(), can_be_recorded, [&] {
    const Evaluation evaluation = checked(objective.evaluate(weights), weights);
    const Losses losses = run.losses_with(evaluation.loss);
    const Profiled profiled("rprop_update", weights.dtype(), weights.device(),
                            evaluation.gradient.bytes() + 2 * memory.bytes());
    solver_backend(weights).judge_and_rprop(run.state(), losses, evaluation.gradient, options, memory);
  });
  return run.supervise({.advance = [&](Index count) { iteration.repeat(count); }});
}

}  // namespace tandem
