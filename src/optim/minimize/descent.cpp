// SGD and Adam.

#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/names.h"
#include "device/graph_replayer.h"
#include "device/profiled.h"
#include "optim/numerics.h"
#include "optim/run.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

constexpr Names<RateSchedule, 3> schedule_names{"schedule", {"constant", "invscaling", "adaptive"}};

void require_fraction(double value, std::string_view name) {
  if (!(value >= 0 && value < 1)) fail<OptionError>("{} must be at least 0 and below 1, not {:g}", name, value);
}

double loss_scale_of_batch(SampledObjective& objective, const Matrix& weights, const Matrix& batch) {
  batch.generate([](Index, Index place) { return static_cast<double>(place); });
  const Evaluation parts = checked(objective.evaluate_rows(weights, batch), weights);
  return loss_scale_for(std::max(std::abs(total_of(parts.loss)), largest_magnitude(parts.gradient)));
}

struct Batching {
  Index size;
  std::uint64_t seed;
  std::optional<Index> loss_rows;
  std::optional<bool> shuffle;

  int order() const {
    if (!shuffle) return HostRules::DRAWN;
    return *shuffle ? HostRules::SHUFFLED : HostRules::IN_ORDER;
  }
};

struct RateChange {
  bool anneals = false;
  RateSchedule schedule = RateSchedule::constant;
  double power = 0;
};

// `rows_seen` must outlive the run, which carries it over to the next.
void scale_rate_inversely(SolverRun& run, const Matrix& share, double power, Index rows, double& rows_seen) {
  run.carry_over("sgd_rows", rows_seen);
  run.follow([=, earlier = rows_seen, &rows_seen](Index epochs, bool) {
    rows_seen = earlier + static_cast<double>(epochs) * static_cast<double>(rows);
    fill(share, std::pow(rows_seen + 1, -power));
    return false;
  });
}

void adapt_rate(SolverRun& run, const Matrix& share, double first_rate) {
  constexpr double least_rate = 1e-6;
  run.follow([=, rate = first_rate](Index, bool is_at_plateau) mutable {
    if (!is_at_plateau || rate <= least_rate) return false;
    rate /= 5;
    fill(share, rate / first_rate);
    return true;
  });
}

Summary descend(SampledObjective& objective, const Matrix& weights, HostRules::DescentRule rule,
                const Batching& batching, const RateChange& change, const Stopping& stopping) {
  require_positive(rule.rate, "the learning rate");
  require_at_least(batching.size, 1, "the batch size");
  require_at_least(batching.loss_rows.value_or(1), 1, "the number of rows for the loss");
  const Index rows = objective.rows();
  if (rows < 1) fail<ShapeError>("there are no rows to draw batches from");

  SolverRun run(objective, weights, stopping);
  const SolverBackend& backend = solver_backend(weights);
  const Device& device = weights.device();
  DescentState state{Matrix(1, 1, Dtype::int64, device),
                     Matrix(1, std::min(batching.size, rows), Dtype::int64, device, "a batch's rows"),
                     Matrix(2, weights.cols(), weights.dtype(), device, "the solver's state"), weights.create(1, 1)};
  fill(state.rate_share, 1);
  fill(state.step, 0);
  fill(state.moments, 0);
  run.checkpoint_as("step", state.step);
  run.checkpoint_as("moments", state.moments);
  const std::string name = rule.is_adam ? "adam" : "sgd";
  run.carry_over(name + "_step", state.step);
  run.carry_over(name + "_moments", state.moments);
  const HostRules::BatchRule batches{batching.order(), batching.seed, rows,
                                     batching.shuffle ? static_cast<Index>(state.step.at(0, 0)) : 0};

  double rows_seen = 0;
  if (change.schedule == RateSchedule::invscaling) {
    scale_rate_inversely(run, state.rate_share, change.power, rows, rows_seen);
  }
  if (change.schedule == RateSchedule::adaptive) adapt_rate(run, state.rate_share, rule.rate);
  const Index steps_per_epoch = ceil_div(rows, state.batch.cols());
  if (const Index epochs = run.state().limits.max_iterations; change.anneals && epochs > 0) {
    // The rate reaches zero after this run's steps, even if the count of steps was carried over.
    const double steps = static_cast<double>(epochs) * static_cast<double>(steps_per_epoch);
    const double last_step = state.step.at(0, 0) + steps;
    rule.rate *= last_step / steps;
    rule.annealing = 1 / last_step;
  }
  if (rule.is_adam && !objective.is_model()) {
    double& scale = state.loss_scale;
    if (!run.carry_over("adam_unit", scale)) scale = loss_scale_of_batch(objective, weights, state.batch);
    run.checkpoint_loss_scale(scale);
  }

  Matrix loss_sample;
  if (batching.loss_rows.value_or(rows) < rows) {
    loss_sample = window(random_permutation(rows, ~batching.seed), 0, 1, batching.loss_rows.value_or(rows)).to(device);
  }
  const auto loss_at = [&](const Matrix& point) {
    return loss_sample.empty() ? objective.loss(point) : objective.loss_of_rows(point, loss_sample);
  };

  VerdictContext& context = run.verdict_context();
  context.is_planned = context.is_planned || change.anneals;
  context.has_unbounded_steps = !rule.is_adam;
  if (context.baseline_loss) {
    context.baseline_loss = [&] {
      const Matrix zeros = weights.create();
      fill(zeros, 0);
      return total_of(loss_at(zeros));
    };
  }

  GraphReplayer step(device, objective.can_be_recorded(), [&] {
    backend.draw_batch(batches, state);
    const Matrix gradient = checked(objective.evaluate_rows(weights, state.batch), weights).gradient;
    const Profiled profiled(rule.is_adam ? "adam_update" : "sgd_update", weights.dtype(), device,
                            gradient.bytes() + 2 * state.moments.bytes());
    backend.descend(run.state(), gradient, rule, state);
  });

  // A tick is a step, and the last step of an epoch also checks for stopping. The first tick only checks.
  Index steps_since_check = 0;
  bool has_checked = false;
  run.checkpoint_as("steps_since_judged", steps_since_check);
  run.checkpoint_as("has_judged", has_checked);
  const auto check_stopping = [&] {
    backend.check_stopping(run.state(), run.losses_with(loss_at(weights)));
    steps_since_check = 0;
  };
  const auto advance = [&](Index ticks) {
    if (!std::exchange(has_checked, true)) {
      check_stopping();
      --ticks;
    }
    while (ticks > 0) {
      const Index steps = std::min(ticks, steps_per_epoch - steps_since_check);
      step.repeat(steps);
      ticks -= steps;
      steps_since_check += steps;
      if (steps_since_check >= steps_per_epoch) check_stopping();
    }
  };
  const auto conclude = [&] {
    if (steps_since_check != 0) check_stopping();
  };
  return run.run_on_device({steps_per_epoch, advance, conclude});
}

}  // namespace

std::string_view to_string(RateSchedule schedule) { return schedule_names[schedule]; }
RateSchedule parse_rate_schedule(std::string_view name) { return schedule_names.parse(name); }

Summary minimize(SampledObjective& objective, const Matrix& weights, const SgdOptions& options,
                 const Stopping& stopping) {
  require_at_least(options.decay, 0, "the rate's decay");
  require_fraction(options.momentum, "the momentum");
  require_at_least(options.power, 0, "the schedule's power");
  if (options.nesterov && options.momentum == 0) fail<OptionError>("Nesterov's form needs a momentum above 0");
  if (options.power != SgdOptions().power && options.schedule != RateSchedule::invscaling) {
    fail<OptionError>("a power is for the schedule invscaling");
  }
  if (options.schedule == RateSchedule::adaptive && stopping.validation == nullptr && !stopping.stagnation) {
    fail<OptionError>("an adaptive rate falls when a loss stops falling; give validation, or stagnation");
  }
  return descend(objective, weights,
                 {.rate = options.learning_rate,
                  .rate_decay = options.decay,
                  .first_decay = options.momentum,
                  .is_nesterov = options.nesterov ? 1 : 0},
                 {options.batch_size, options.seed, options.loss_rows, options.shuffle},
                 {.schedule = options.schedule, .power = options.power}, stopping);
}

Summary minimize(SampledObjective& objective, const Matrix& weights, const AdamOptions& options,
                 const Stopping& stopping) {
  require_fraction(options.beta1, "beta1");
  require_fraction(options.beta2, "beta2");
  require_positive(options.epsilon, "epsilon");
  return descend(objective, weights,
                 {.is_adam = true,
                  .rate = options.learning_rate,
                  .first_decay = options.beta1,
                  .second_decay = options.beta2,
                  .epsilon = std::max(options.epsilon, least_normal(weights.dtype()))},
                 {options.batch_size, options.seed, options.loss_rows, options.shuffle}, {.anneals = options.anneal},
                 stopping);
}

}  // namespace tandem
