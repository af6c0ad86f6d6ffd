#pragma once

#include <functional>
#include <variant>

#include "core/stopwatch.h"
#include "optim/backend.h"

namespace tandem {

// Throws OptionError unless low <= value <= high.
void require_within(double value, double low, double high, std::string_view name);

Matrix copy_on_host(const Matrix& matrix);

// For an option that must not round to zero.
double kept_positive(double value, Dtype dtype);

// Checks the shapes of an objective's results, which may come from a user's class.
Evaluation checked(Evaluation evaluation, const Matrix& weights);

// Why a solver must stop, given its gradient's squared length.
std::optional<StopReason> reason_in_gradient(double squares);
// Whether a step that failed was too small for the precision to show its gain.
bool is_lost_in_rounding(double slope, double loss, const Matrix& step, const Matrix& weights);

// The host's side of a minimisation: it queues work, looks at the device now and then, and writes the summary.
class Run {
 public:
  Run(const Matrix& weights, const Stopping& stopping);

  const RunState& state() const { return state_; }
  // Makes a solver's variable part of each checkpoint. Resuming sets it once the run starts.
  void keep(const std::string& name, Matrix& array) { arrays_[name] = &array; }
  template <class Number>
  void keep(const std::string& name, Number& number) {
    numbers_[name] = &number;
  }
  // Adds the validation loss, if there is one.
  Losses losses_with(const Matrix& training) const;

  struct Solver {
    // Work is counted in ticks, each of which judges at most once. The first judges the initial weights.
    Index ticks_per_iteration = 1;
    std::function<void(Index ticks)> advance;
    // Judges weights that have changed since they were last judged, if that is worth it. Optional.
    std::function<void()> conclude = {};
  };
  Summary supervise(const Solver& solver);

  // For a solver that must read values on the host as it goes. `iterate` changes the weights and gives their loss, or
  // leaves them and the other kept arrays as they were and gives a reason to stop.
  struct Outcome {
    std::optional<StopReason> stop = {};
    double loss = 0;
    std::vector<std::pair<std::string, double>> details = {};
  };
  // `is_last_best` says that, but for validation, the losses should not choose among the weights.
  Summary drive(double first_loss, const std::function<Outcome()>& iterate, bool is_last_best = false);
  // Whether time is up or the user has cancelled. Such a solver may ask within a long iteration.
  std::optional<StopReason> reason_to_cut_short() {
    return reason_to_cut_short(static_cast<double>(judged_.size() - 1));
  }

 private:
  using Numbers = std::map<std::string, double>;

  double seconds() const { return earlier_seconds_ + watch_.seconds(); }
  void look();
  // These two do nothing unless checkpoints are wanted.
  Numbers kept_numbers() const;
  void save(const Numbers& numbers);
  bool resume();
  // After a look between iterations.
  std::optional<StopReason> reason_to_end(double iterations_done);
  std::optional<StopReason> reason_to_cut_short(double iterations_done);
  Summary summarize(StopReason reason);

  const Stopping& stopping_;
  Stopwatch watch_;
  RunState state_;
  std::vector<Iteration> judged_;
  Index best_iteration_ = 0;
  std::optional<StopReason> device_stop_;
  bool is_cancelled_ = false;
  double last_look_ = 0;
  std::optional<double> last_report_;
  bool is_last_best_ = false, was_told_to_stop_ = false;

  std::map<std::string, Matrix*> arrays_;
  std::map<std::string, std::variant<double*, Index*, bool*>> numbers_;
  double ticks_done_ = 0, earlier_seconds_ = 0, last_save_ = 0;
};

}  // namespace tandem
