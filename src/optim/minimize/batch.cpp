// The solvers that change each weight by a rule, from its gradient over all the rows.

#include <limits>

#include "core/names.h"
#include "device/graph_replayer.h"
#include "device/profiled.h"
#include "optim/rules.h"
#include "optim/run.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

using Limits = std::numeric_limits<double>;

constexpr Names<RpropVariant, 4> variant_names{"RPROP variant", {"rprop+", "rprop-", "irprop+", "irprop-"}};

Summary minimize_by_rule(const BatchRule& rule, Objective& objective, const Matrix& weights, const Stopping& stopping) {
  SolverRun run(objective, weights, stopping);
  Matrix memory(3, weights.cols(), weights.dtype(), weights.device(), "the solver's state");
  fill(memory.slice(1, 3), 0);
  const bool was_carried = run.carry_over(fmt::format("rule{}_memory", rule.kind), memory);
  // Only RPROP learns its steps. The others' are the rate, which the caller may have changed.
  if (!was_carried || rule.kind >= Rules<float>::MANHATTAN) fill(memory.row(0), rule.rate);
  run.checkpoint_as("memory", memory);
  run.verdict_context().has_unbounded_steps = rule.kind >= Rules<float>::BACKPROP;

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
  require_within(options.min_step, Limits::min(), Limits::max(), "the smallest step");
  require_within(options.max_step, options.min_step, Limits::infinity(), "the largest step");
  require_within(options.initial_step, options.min_step, options.max_step, "the initial step");
  require_within(options.growth, 1, Limits::max(), "the step's growth");
  require_within(options.shrinkage, 0, 1, "the step's shrinkage");
  return minimize_by_rule(
      {static_cast<int>(options.variant), options.initial_step, at_least_normal(options.min_step, weights.dtype()),
       options.max_step, options.growth, options.shrinkage},
      objective, weights, stopping);
}

Summary minimize(Objective& objective, const Matrix& weights, const ManhattanOptions& options,
                 const Stopping& stopping) {
  require_within(options.step, Limits::min(), Limits::max(), "the step");
  return minimize_by_rule({.kind = Rules<float>::MANHATTAN, .rate = options.step}, objective, weights, stopping);
}

Summary minimize(Objective& objective, const Matrix& weights, const BackpropOptions& options,
                 const Stopping& stopping) {
  require_within(options.learning_rate, Limits::min(), Limits::max(), "the learning rate");
  require_within(options.momentum, 0, 1, "the momentum");
  return minimize_by_rule(
      {.kind = Rules<float>::BACKPROP, .rate = options.learning_rate, .shrinkage = options.momentum}, objective,
      weights, stopping);
}

Summary minimize(Objective& objective, const Matrix& weights, const QuickpropOptions& options,
                 const Stopping& stopping) {
  const auto* sampled = dynamic_cast<const SampledObjective*>(&objective);
  const double decay = options.decay.value_or(sampled != nullptr ? 2e-4 / static_cast<double>(sampled->rows()) : 0);
  require_within(options.learning_rate, Limits::min(), Limits::max(), "the learning rate");
  require_within(options.max_growth, 1, Limits::max(), "the greatest growth");
  require_within(decay, 0, Limits::max(), "the decay");
  return minimize_by_rule(
      {.kind = Rules<float>::QUICKPROP, .rate = options.learning_rate, .growth = options.max_growth, .decay = decay},
      objective, weights, stopping);
}

}  // namespace tandem
