#pragma once

#include <functional>
#include <variant>

#include "core/stopwatch.h"
#include "optim/backend.h"
#include "optim/run/verdict.h"

namespace tandem {

constexpr Index usual_iteration_limit = 100;

// Throws OptionError unless low <= value <= high.
void require_within(double value, double low, double high, std::string_view name);
// Throws OptionError unless the value is finite and at least `low`.
void require_at_least(double value, double low, std::string_view name);
void require_positive(double value, std::string_view name);

// Checks the shapes of an objective's results, which may come from a user's class.
void require_parts(const Matrix& parts, Index cols, const Matrix& weights, std::string_view what);
Evaluation checked(Evaluation evaluation, const Matrix& weights);

// Why a solver must stop at a gradient with this norm or squared norm, if it must.
std::optional<StopReason> stop_reason_for(double gradient_size);

// The host's side of a minimisation: it queues work, looks at the device now and then, and writes the summary.
class SolverRun {
 public:
  SolverRun(Objective& objective, const Matrix& weights, Stopping given,
            Index usual_iterations = usual_iteration_limit);

  const RunState& state() const { return state_; }
  // Makes a solver's variable part of each checkpoint. Resuming sets it once the run starts.
  void checkpoint_as(const std::string& name, Matrix& array) { arrays_[name] = &array; }
  template <class Number>
  void checkpoint_as(const std::string& name, Number& number) {
    numbers_[name] = &number;
  }
  // The same for an objective's unit, which a checkpoint leaves out if it is 1.
  void checkpoint_loss_scale(double& loss_scale) { loss_scale_ = &loss_scale; }
  // Makes a variable part of Stopping::carried, and sets it from there at once. Returns whether it was there.
  bool carry_over(const std::string& name, Matrix& array);
  bool carry_over(const std::string& name, double& number);
  // For the solver to describe itself.
  VerdictContext& verdict_context() { return context_; }
  // Adds the validation loss, if there is one.
  LossParts losses_with(const Matrix& training) const;

  struct DeviceLoop {
    // Work is counted in ticks, each of which judges at most once. The first judges the initial weights.
    Index ticks_per_iteration = 1;
    std::function<void(Index ticks)> advance;
    // Judges weights that have changed since they were last judged, if that is worth it. Without it, each tick
    // judges and then updates.
    std::function<void()> conclude = {};
  };
  Summary run_on_device(const DeviceLoop& loop);

  // For a solver that must read values on the host as it goes. `iterate` changes the weights and gives their loss, or
  // leaves them and the other kept arrays as they were and gives a reason to stop.
  struct Outcome {
    std::optional<StopReason> stop = {};
    double loss = 0;
    std::vector<std::pair<std::string, double>> details = {};
  };
  // `is_last_best` says that, but for validation, the losses should not choose among the weights.
  Summary run_on_host(double first_loss, const std::function<Outcome()>& iterate, bool is_last_best = false);
  // Whether time is up or the user has cancelled. Such a solver may ask within a long iteration.
  std::optional<StopReason> interruption() { return interruption(static_cast<double>(history_.size() - 1)); }

 private:
  using Numbers = std::map<std::string, double>;

  double seconds() const { return earlier_seconds_ + watch_.seconds(); }
  void poll();
  // These two do nothing unless checkpoints are wanted.
  Numbers checkpoint_numbers() const;
  void write_checkpoint(const Numbers& numbers);
  bool resume(bool checks_before_update);
  void lift_iteration_limit(const Matrix& words, bool checks_before_update);
  // After a look between iterations.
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
  std::optional<StopReason> device_stop_;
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
