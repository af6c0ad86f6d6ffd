// RPROP, Manhattan, backpropagation and Quickprop, which update each weight from its gradient over all the rows.

#include <cmath>

#include "core/arithmetic.h"
#include "core/names.h"
#include "device/graph_replayer.h"
#include "device/profiled.h"
#include "optim/run.h"
#include "tandem/matrix/operations.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

constexpr Names<RpropVariant, 4> variant_names{"RPROP variant", {"rprop+", "rprop-", "irprop+", "irprop-"}};
static_assert(HostRules::RPROP_PLUS == int(RpropVariant::plus) && HostRules::RPROP_MINUS == int(RpropVariant::minus) &&
              HostRules::IRPROP_PLUS == int(RpropVariant::improved_plus) &&
              HostRules::IRPROP_MINUS == int(RpropVariant::improved_minus));

Summary minimize_by_rule(const HostRules::UpdateRule& rule, double rate, Objective& objective, const Matrix& weights,
                         const Stopping& stopping) {
  SolverRun run(objective, weights, stopping);
  Matrix memory(3, weights.cols(), weights.dtype(), weights.device(), "the solver's state");
  fill(memory.slice(1, 3), 0);
  const bool was_carried = run.carry_over(fmt::format("rule{}_memory", rule.kind), memory);
  // Only RPROP adapts its steps. For the other rules the step is the rate, which the caller may have changed.
  if (!was_carried || rule.kind >= HostRules::MANHATTAN) fill(memory.row(0), rate);
  run.checkpoint_as("memory", memory);
  run.verdict_context().has_unbounded_steps = rule.kind >= HostRules::BACKPROP;

  const bool can_be_recorded =
      objective.can_be_recorded() && (stopping.validation == nullptr || stopping.validation->can_be_recorded());
  GraphReplayer iteration(weights.device(), can_be_recorded, [&] {
    const Evaluation evaluation = checked(objective.evaluate(weights), weights);
    const LossParts losses = run.losses_with(evaluation.loss);
    const Profiled profiled("rprop_update", weights.dtype(), weights.device(),
                            evaluation.gradient.bytes() + 2 * memory.bytes());
    solver_backend(weights).check_and_update(run.state(), losses, evaluation.gradient, rule, memory);
  });
  return run.run_on_device({.advance = [&](Index count) { iteration.repeat(count); }});
}

}  // namespace

std::string_view to_string(RpropVariant variant) { return variant_names[variant]; }

RpropVariant parse_rprop_variant(std::string_view name) {
  return name == "rprop" ? RpropVariant::improved_plus : variant_names.parse(name);
}

Summary minimize(Objective& objective, const Matrix& weights, const RpropOptions& options, const Stopping& stopping) {
  require_positive(options.min_step, "the smallest step");
  require_within(options.max_step, options.min_step, HUGE_VAL, "the largest step");
  require_within(options.initial_step, options.min_step, options.max_step, "the initial step");
  require_at_least(options.growth, 1, "the step's growth");
  require_within(options.shrinkage, 0, 1, "the step's shrinkage");
  const double min_step = std::max(options.min_step, least_normal(weights.dtype()));
  return minimize_by_rule(
      {static_cast<int>(options.variant), min_step, options.max_step, options.growth, options.shrinkage},
      options.initial_step, objective, weights, stopping);
}

Summary minimize(Objective& objective, const Matrix& weights, const ManhattanOptions& options,
                 const Stopping& stopping) {
  require_positive(options.step, "the step");
  return minimize_by_rule({.kind = HostRules::MANHATTAN}, options.step, objective, weights, stopping);
}

Summary minimize(Objective& objective, const Matrix& weights, const BackpropOptions& options,
                 const Stopping& stopping) {
  require_positive(options.learning_rate, "the learning rate");
  require_within(options.momentum, 0, 1, "the momentum");
  return minimize_by_rule({.kind = HostRules::BACKPROP, .shrinkage = options.momentum}, options.learning_rate,
                          objective, weights, stopping);
}

Summary minimize(Objective& objective, const Matrix& weights, const QuickpropOptions& options,
                 const Stopping& stopping) {
  const auto* sampled = dynamic_cast<const SampledObjective*>(&objective);
  const double decay = options.decay.value_or(sampled != nullptr ? 2e-4 / static_cast<double>(sampled->rows()) : 0);
  require_positive(options.learning_rate, "the learning rate");
  require_at_least(options.max_growth, 1, "the greatest growth");
  require_at_least(decay, 0, "the decay");
  return minimize_by_rule({.kind = HostRules::QUICKPROP, .growth = options.max_growth, .decay = decay},
                          options.learning_rate, objective, weights, stopping);
}

}  // namespace tandem
