#include "optim/run.h"

#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "optim/numerics.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

constexpr Index history_length = 1024;
constexpr double seconds_between_polls = 0.05;

std::string message_for(const Summary& summary, const Stopping& stopping) {
  const std::string margin = stopping.tolerance > 0 ? fmt::format(" by more than {:g}", stopping.tolerance) : "";
  switch (summary.stop_reason) {
    case StopReason::iteration_limit:
      return fmt::format("reached the limit of {} iteration{}", stopping.max_iterations,
                         stopping.max_iterations == 1 ? "" : "s");
    case StopReason::target_loss:
      return fmt::format("the loss fell below the target of {:g}", stopping.target_loss.value_or(0));
    case StopReason::time_limit:
      return fmt::format("reached the limit of {:g} seconds", stopping.max_seconds.value_or(0));
    case StopReason::no_improvement:
      return fmt::format("the validation loss has not improved{} for {} iterations", margin, stopping.patience);
    case StopReason::interrupted: return fmt::format("interrupted after {} iterations", summary.iterations);
    case StopReason::diverged:
      return fmt::format("the loss or its gradient stopped being finite at iteration {}", summary.iterations);
    case StopReason::zero_gradient: return fmt::format("the gradient is zero after {} iterations", summary.iterations);
    case StopReason::line_search_failed:
      return fmt::format("no step lowers the loss after {} iterations", summary.iterations);
    case StopReason::stagnation:
      return fmt::format("the loss has not fallen{} for {} iterations", margin, stopping.stagnation.value_or(0));
    case StopReason::converged: return fmt::format("converged within rounding after {} iterations", summary.iterations);
    case StopReason::callback: return fmt::format("the callback stopped it after {} iterations", summary.iterations);
    case StopReason::small_gradient:
      return fmt::format("the gradient is within the tolerance after {} iterations", summary.iterations);
    case StopReason::evaluation_limit:
      return fmt::format("reached the limit on evaluations after {} iterations", summary.iterations);
  }
  return {};
}

}  // namespace

void require_within(double value, double low, double high, std::string_view name) {
  if (value >= low && value <= high) return;
  if (std::isinf(high) || high == std::numeric_limits<double>::max()) {
    if (low == std::numeric_limits<double>::min()) {
      fail<OptionError>("{} must be a positive number, not {:g}", name, value);
    }
    fail<OptionError>("{} must be a number of at least {:g}, not {:g}", name, low, value);
  }
  fail<OptionError>("{} must be between {:g} and {:g}, not {:g}", name, low, high, value);
}

void require_at_least(double value, double low, std::string_view name) {
  require_within(value, low, std::numeric_limits<double>::max(), name);
}

void require_positive(double value, std::string_view name) {
  require_at_least(value, std::numeric_limits<double>::min(), name);
}

void require_limits(const Stopping& stopping) {
  require_at_least(stopping.max_iterations, 0, "the number of iterations");
  require_within(stopping.max_seconds.value_or(0), 0, HUGE_VAL, "the time limit");
  require_within(stopping.checkpoint_seconds, 0, HUGE_VAL, "the time between checkpoints");
}

void require_parts(const Matrix& parts, Index cols, const Matrix& weights, std::string_view what) {
  require_like(parts, std::max<Index>(1, parts.rows()), cols, weights, what);
}

Evaluation checked(Evaluation evaluation, const Matrix& weights) {
  require_parts(evaluation.loss, 1, weights, "the objective's loss");
  require_parts(evaluation.gradient, weights.cols(), weights, "the objective's gradient");
  return evaluation;
}

std::optional<StopReason> stop_reason_for(double gradient_size) {
  if (!std::isfinite(gradient_size)) return StopReason::diverged;
  return gradient_size == 0 ? std::optional(StopReason::zero_gradient) : std::nullopt;
}

SolverRun::SolverRun(Objective& objective, const Matrix& weights, Stopping given, Index usual_iterations)
    : stopping_(std::move(given)) {
  if (stopping_.max_iterations == Stopping::automatic) stopping_.max_iterations = usual_iterations;
  const Stopping& stopping = stopping_;
  require_real(weights.dtype(), "minimize");
  require_like(weights, 1, std::max<Index>(1, weights.cols()), weights, "minimize: the weights");
  require_limits(stopping);
  require_at_least(stopping.patience, 1, "the patience");
  if (stopping.validation == nullptr && stopping.patience != Stopping().patience) {
    fail<OptionError>("patience counts iterations without a lower validation loss; give validation, or stagnation");
  }
  require_at_least(stopping.stagnation.value_or(1), 1, "the limit on stagnation");
  require_at_least(stopping.tolerance, 0, "the tolerance");
  if (stopping.tolerance > 0 && stopping.validation == nullptr && !stopping.stagnation) {
    fail<OptionError>("a tolerance is the least fall in a loss that counts; give validation, or stagnation");
  }
  if (std::isnan(stopping.target_loss.value_or(0))) fail<OptionError>("the target loss must be a number, not NaN");

  const Index copies = weights.device().is_cpu() ? 1 : ceil_div(weights.cols(), fewest_weights_per_group);
  state_ = {
      .weights = weights,
      .best_weights = weights.create(),
      .statuses = Matrix(copies, HostRules::WORDS_PER_STATUS, Dtype::int64, weights.device(), "the solver's state"),
      .history = weights.create(std::min(history_length - 1, stopping.max_iterations) + 1, 2),
      .limits = {.max_iterations = stopping.max_iterations,
                 .patience = stopping.validation != nullptr ? stopping.patience : 0,
                 .target_loss = stopping.target_loss.value_or(-HUGE_VAL),
                 .stagnation = stopping.stagnation.value_or(0)}};
  fill(state_.statuses, 0);
  fill(state_.history, 0);
  checkpoint_as("weights", state_.weights);
  checkpoint_as("best_weights", state_.best_weights);
  checkpoint_as("ticks", ticks_done_);

  context_ = {.epsilon = machine_epsilon(weights.dtype()), .is_planned = stopping.is_planned};
  context_.has_zero_gradient = [this, &objective] {
    return largest_magnitude(gradient_of(objective, state_.weights)) == 0;
  };
  if (objective.is_model()) {
    context_.baseline_loss = [this, &objective] {
      fill(state_.best_weights, 0);  // The run has ended, and its result is in the weights.
      return value_of(objective, state_.best_weights);
    };
  }
  context_.carries_on = carry_over("earlier_loss", context_.earlier_loss);
}

void SolverRun::follow(Schedule schedule) {
  schedule_ = std::move(schedule);
  // Only the host knows whether a plateau ends the run.
  if (state_.limits.patience > 0) state_.limits.patience = std::numeric_limits<Index>::max();
  state_.limits.stagnation = 0;
}

LossParts SolverRun::losses_with(const Matrix& training) const {
  require_parts(training, 1, state_.weights, "the objective's loss");
  if (stopping_.validation == nullptr) return {training, {}};
  LossParts losses{training, stopping_.validation->loss(state_.weights)};
  require_parts(losses.validation, 1, state_.weights, "the objective's loss");
  return losses;
}

Summary SolverRun::run_on_device(const DeviceLoop& loop) {
  const ProfilePhase phase("minimize");
  const auto per_iteration = static_cast<double>(loop.ticks_per_iteration);
  const double all_ticks = static_cast<double>(stopping_.max_iterations) * per_iteration + 1;
  resume(/*checks_before_update=*/!loop.conclude);
  for (double ticks = 1; !stop_;) {
    const Stopwatch batch;
    loop.advance(static_cast<Index>(ticks));
    const double done = ticks_done_ += ticks;
    poll();
    if (const std::optional<StopReason> reason = check_for_end((done - 1) / per_iteration); reason && !stop_) {
      if (loop.conclude) loop.conclude();
      poll();
      return summarize(*reason);
    }
    // On the CPU a poll costs nothing, so there is one after every tick, and no work is done after the run has stopped.
    if (state_.weights.device().is_cpu()) continue;
    const double most = sees_each_iteration() ? per_iteration - std::fmod(done - 1, per_iteration)
                                              : static_cast<double>(state_.history.rows() - 1) * per_iteration;
    ticks =
        std::max(1.0, std::min({std::floor(ticks * seconds_between_polls / batch.seconds()), all_ticks - done, most}));
  }
  return summarize(*stop_);
}

Summary SolverRun::run_on_host(double first_loss, const std::function<Outcome()>& iterate, bool is_last_best) {
  const ProfilePhase phase("minimize");
  is_last_best_ = context_.accepts_each_step = is_last_best;
  context_.tests_convergence = true;
  const Matrix loss = state_.weights.create(1, 1);
  const auto check_stopping = [&](double value) {
    fill(loss, value);
    solver_backend(state_.weights).check_stopping(state_, losses_with(loss));
    poll();
  };
  if (!resume(/*checks_before_update=*/false)) check_stopping(first_loss);
  while (true) {
    if (const auto reason = check_for_end(static_cast<double>(history_.size() - 1))) return summarize(*reason);
    // An abandoned iteration may have moved a sampler or the damping, so its checkpoint takes the earlier numbers.
    const Numbers before = checkpoint_numbers();
    Outcome outcome = iterate();
    if (outcome.stop) {
      write_checkpoint(before);
      return summarize(*outcome.stop);
    }
    history_.back().details = std::move(outcome.details);
    check_stopping(outcome.loss);
  }
}

std::optional<StopReason> SolverRun::check_for_end(double iterations_done) {
  const std::optional<StopReason> reason = stop_ ? stop_ : interruption(iterations_done);
  if (reason || seconds() - last_save_ >= stopping_.checkpoint_seconds) write_checkpoint(checkpoint_numbers());
  return reason;
}

void SolverRun::poll() {
  const Matrix words = state_.statuses.row(0).to(Device());
  const Index checks = with_real_type(state_.weights.dtype(), [&]<class T>() {
    const auto& status = status_in<T>(words);
    best_iteration_ = status.best_iteration;
    if (status.stop != HostRules::RUNNING) stop_ = stop_reason_of(status.stop);
    return status.checks;
  });

  const Index known = std::ssize(history_);
  if (checks == known) return watch_for_plateaus();
  const Matrix ring = on_host(state_.history);
  const double now = seconds();
  with_real_type(ring.dtype(), [&]<class T>() {
    for (Index i = known; i < checks; ++i) {
      const T* entry = host_data<T>(ring) + i % ring.rows() * 2;
      const double share = static_cast<double>(i + 1 - known) / static_cast<double>(checks - known);
      history_.push_back({entry[0], state_.limits.patience > 0 ? std::optional<double>(entry[1]) : std::nullopt,
                          std::lerp(last_poll_, now, share)});
    }
  });
  last_poll_ = now;
  for (Index i = std::max<Index>(1, known); stopping_.callback && !was_stopped_by_callback_ && i < checks; ++i) {
    Iteration state = history_[i];
    state.details = history_[i - 1].details;
    was_stopped_by_callback_ = !stopping_.callback(i, state);
  }
  watch_for_plateaus();
}

void SolverRun::watch_for_plateaus() {
  if (stopping_.tolerance == 0 && !schedule_) return;
  for (; watched_ < std::ssize(history_); ++watched_) {
    const std::optional<StopReason> reason = plateau_.observe(history_[watched_], stopping_);
    const bool goes_on = schedule_ && schedule_(watched_, reason.has_value());
    if (!reason) continue;
    plateau_.restart();
    if (!goes_on && (!stop_ || stop_ == StopReason::iteration_limit)) stop_ = reason;
  }
}

std::optional<StopReason> SolverRun::interruption(double iterations_done) {
  const double now = seconds();
  if (!is_cancelled_ && stopping_.progress && (!last_report_ || now - *last_report_ >= seconds_between_polls / 2)) {
    last_report_ = now;
    is_cancelled_ = !stopping_.progress(
        {"training", static_cast<Index>(iterations_done), stopping_.max_iterations, history_.back().loss});
  }
  if (is_cancelled_) return StopReason::interrupted;
  if (was_stopped_by_callback_) return StopReason::callback;
  if (now >= stopping_.max_seconds.value_or(HUGE_VAL)) return StopReason::time_limit;
  return std::nullopt;
}

Summary SolverRun::summarize(StopReason reason) {
  const Index iterations = std::ssize(history_) - 1;
  if (reason == StopReason::diverged && iterations == 0) {
    fail<DataError>("the {} is not finite at the start; the data or the weights hold NaN, infinity or huge values",
                    !std::isfinite(history_[0].loss)                         ? "loss"
                    : std::isfinite(history_[0].validation_loss.value_or(0)) ? "gradient"
                                                                             : "validation loss");
  }
  // A NaN weight shows in a model's loss, but may not in the loss of any other objective.
  if (!context_.baseline_loss && std::isnan(dot(state_.weights, state_.weights))) reason = StopReason::diverged;
  const bool was_planned = reason == StopReason::iteration_limit || reason == StopReason::target_loss;
  const bool keeps_last = stopping_.validation == nullptr &&
                          (is_last_best_ ? reason != StopReason::diverged : was_planned && !stopping_.keep_best);
  const Index kept = keeps_last ? iterations : best_iteration_;
  if (!keeps_last) state_.weights.copy_from(state_.best_weights);

  Summary summary{.stop_reason = reason,
                  .iterations = iterations,
                  .kept_iteration = kept,
                  .initial_loss = history_[0].loss,
                  .final_loss = history_[kept].loss,
                  .validation_loss = history_[kept].validation_loss,
                  .seconds = seconds()};
  summary.message = message_for(summary, stopping_);
  summary.last = history_.back();
  history_.pop_back();
  summary.history = std::move(history_);
  give_verdict(summary, stopping_, context_);
  if (summary.verdict != Verdict::diverged) {
    // A run that raised its loss does not raise the reference, or a divergence spread over many runs would never show.
    if (!context_.carries_on || summary.last.loss <= summary.initial_loss)
      context_.earlier_loss = std::max(context_.earlier_loss, std::abs(summary.initial_loss));
    store_carried();
  }
  if (stopping_.reports_verdict) report_verdict(summary);
  return summary;
}

}  // namespace tandem
