#pragma once

#include <functional>
#include <variant>

#include "core/stopwatch.h"
#include "optim/backend.h"
#include "optim/run/plateau.h"
#include "optim/run/verdict.h"

namespace tandem {

constexpr Index usual_iteration_limit = 100;

// Throws OptionError unless low <= value <= high.
void require_within(double value, double low, double high, std::string_view name);
// Throws OptionError unless the value is finite and at least `low`.
void require_at_least(double value, double low, std::string_view name);
void require_positive(double value, std::string_view name);
// Checks the limits on iterations and time, and the time between checkpoints.
void require_limits(const Stopping& stopping);

// require_parts() and checked() test the shapes of an objective's results, which may come from a user's class.
void require_parts(const Matrix& parts, Index cols, const Matrix& weights, std::string_view what);
Evaluation checked(Evaluation evaluation, const Matrix& weights);

// Why a solver must stop at a gradient with this norm or squared norm, if it must.
std::optional<StopReason> stop_reason_for(double gradient_size);

// The host's side of one minimisation: it queues work, polls the device, writes checkpoints, and makes the summary.
class SolverRun {
 public:
  SolverRun(Objective& objective, const Matrix& weights, Stopping given,
            Index usual_iterations = usual_iteration_limit);

  const RunState& state() const { return state_; }
  // Makes a solver's variable part of each checkpoint. A resumed run sets the variable when its loop starts.
  void checkpoint_as(const std::string& name, Matrix& array) { arrays_[name] = &array; }
  template <class Number>
  void checkpoint_as(const std::string& name, Number& number) {
    numbers_[name] = &number;
  }
  // Makes the result of loss_scale_for() part of each checkpoint, unless it is 1.
  void checkpoint_loss_scale(double& loss_scale) { loss_scale_ = &loss_scale; }
  // Makes a variable part of Stopping::carried, and sets it from there at once. Returns whether it was found.
  bool carry_over(const std::string& name, Matrix& array);
  bool carry_over(const std::string& name, double& number);
  // Gets the count of iterations done and whether they end in a plateau, and returns whether to go on past a plateau.
  using Schedule = std::function<bool(Index done, bool is_at_plateau)>;
  // Calls `schedule` before each iteration and after the last. A resumed run first repeats the calls so far, so a
  // schedule needs no checkpoint.
  void follow(Schedule schedule);
  // The solver sets the flags here that describe it.
  VerdictContext& verdict_context() { return context_; }
  // Pairs the training loss with the validation loss, which it evaluates if the run has one.
  LossParts losses_with(const Matrix& training) const;

  // A solver whose iterations run on the device without waiting for the host.
  struct DeviceLoop {
    // Work is counted in ticks. A tick checks for stopping at most once, and the first checks the initial weights.
    Index ticks_per_iteration = 1;
    std::function<void(Index ticks)> advance;
    // Checks any weights that have changed since the last check. If empty, each tick checks and then updates.
    std::function<void()> conclude = {};
  };
  Summary run_on_device(const DeviceLoop& loop);

  // The result of one iteration on the host: either a reason to stop, or the loss of the new weights.
  struct Outcome {
    std::optional<StopReason> stop = {};
    double loss = 0;
    std::vector<std::pair<std::string, double>> details = {};
  };
  // Runs a solver that reads values on the host. When `iterate` stops the run, it must leave the checkpointed arrays as
  // they were. With `is_last_best`, the last weights are returned unless validation chooses others.
  Summary run_on_host(double first_loss, const std::function<Outcome()>& iterate, bool is_last_best = false);
  // A reason to stop if time is up or the user has cancelled. A solver on the host may ask within a long iteration.
  std::optional<StopReason> interruption() { return interruption(static_cast<double>(history_.size() - 1)); }

 private:
  using Numbers = std::map<std::string, double>;

  double seconds() const { return earlier_seconds_ + watch_.seconds(); }
  void poll();
  // Whether the host must see each iteration before the next begins.
  bool sees_each_iteration() const { return stopping_.callback || stopping_.tolerance > 0 || schedule_; }
  void watch_for_plateaus();
  // checkpoint_numbers() and write_checkpoint() do nothing unless Stopping::checkpoint is set.
  Numbers checkpoint_numbers() const;
  void write_checkpoint(const Numbers& numbers);
  bool resume(bool checks_before_update);
  void lift_iteration_limit(const Matrix& words, bool checks_before_update);
  // Called after each poll. Writes a checkpoint if one is due or the run is ending.
  std::optional<StopReason> check_for_end(double iterations_done);
  std::optional<StopReason> interruption(double iterations_done);
  Summary summarize(StopReason reason);
  void store_carried() const;

  Stopping stopping_;
  VerdictContext context_;
  Stopwatch watch_;
  RunState state_;
  std::vector<Iteration> history_;
  Index best_iteration_ = 0;
  std::optional<StopReason> stop_;  // What the losses call for, as the device or `plateau_` found.
  Plateau plateau_;
  Schedule schedule_;
  Index watched_ = 0;  // The entries of the history that `plateau_` has seen.
  bool is_cancelled_ = false;
  double last_poll_ = 0;
  std::optional<double> last_report_;
  bool is_last_best_ = false, was_stopped_by_callback_ = false;

  std::map<std::string, Matrix*> arrays_;
  std::map<std::string, std::variant<double*, Index*, bool*>> numbers_;
  double* loss_scale_ = nullptr;
  std::map<std::string, std::variant<Matrix*, double*>> carried_;
  double ticks_done_ = 0, earlier_seconds_ = 0, last_save_ = 0;
};

}  // namespace tandem
