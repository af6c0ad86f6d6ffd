// Decides whether a finished run diverged, made no progress, or stopped far from done.

#include "optim/run/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "tandem/core/internal/warning.h"

namespace tandem {
namespace {

constexpr double blow_up_factor = 1000;
constexpr double notable_share = 0.02;  // The share of a model's baseline loss that counts as a real change.

class FinishedRun {
 public:
  FinishedRun(const Summary& summary, const Stopping& stopping, const VerdictContext& context)
      : summary_(summary),
        stopping_(stopping),
        context_(context),
        window_(ceil_div(summary.iterations, 10)),
        first_(summary.initial_loss),
        last_(summary.last.loss),
        lowest_(lowest_until(summary.iterations)) {}

  bool blew_up() {
    // Bounded steps recover from a spike, which matters only if it is what the run returns.
    if (!context_.has_unbounded_steps && (!is_model() || summary_.final_loss < first_)) return false;
    const double rise = (last_ - first_) / blow_up_factor;
    if (rise <= context_.earlier_loss) return false;
    // A divergence may span many runs, each of which only multiplies the loss by a little.
    const bool began_earlier = context_.carries_on && is_model() && rise > blow_up_factor * context_.earlier_loss;
    return (began_earlier || rise > std::max(std::abs(first_), first_ - lowest_)) && (!is_model() || rise > baseline());
  }

  bool made_no_progress() {
    if (ended_by(StopReason::evaluation_limit)) return false;
    // One piece of a longer schedule need not gain on its own rows.
    if (ended_by(StopReason::time_limit) || (context_.is_planned && context_.carries_on)) return false;
    if (summary_.iterations > 0 && context_.accepts_each_step) return false;
    if ((stopping_.validation != nullptr ? lowest_ : summary_.final_loss) < first_) return false;
    if (first_ == last_ && summary_.iterations > 0 && context_.has_zero_gradient()) return false;
    // A model that was fitted already, and stays as good, is done.
    return !is_model() || first_ > (1 - notable_share) * baseline() || last_ - first_ > notable_share * baseline();
  }

  // The end of a sentence that says why the run is not done, or empty if it is done.
  std::string unfinished_work() {
    if (ended_by(StopReason::evaluation_limit)) return fmt::format(", with the loss at {:.3g}", lowest_);
    if (summary_.iterations == 0) return ended_by(StopReason::time_limit) ? " before the first iteration" : "";
    if (stopping_.validation != nullptr && summary_.kept_iteration == 0 && is_worse_than_baseline(first_)) {
      return ", and the validation loss never fell below its start";
    }
    if (!was_cut_off()) return {};
    if (const double target = stopping_.target_loss.value_or(0); target > 0 && lowest_ > 2 * target) {
      return fmt::format(" with the loss at {:.3g}, far from the target of {:g}", lowest_, target);
    }
    if (stopping_.validation != nullptr && summary_.kept_iteration < summary_.iterations - window_) return {};
    if (!is_model() && std::abs(lowest_) <= context_.epsilon * context_.epsilon * (first_ - lowest_) &&
        (ended_by(StopReason::line_search_failed) || context_.tests_convergence)) {
      return {};
    }
    if (ended_by(StopReason::line_search_failed) && !is_model()) {
      return fmt::format(", though the gradient says that it can fall below {:.6g}", lowest_);
    }
    const double earlier = lowest_until(summary_.iterations - window_);
    if (is_notable(earlier - lowest_)) {
      return fmt::format(" while the loss was still falling, by {:.2g} to {:.3g} in the last {}", earlier - lowest_,
                         lowest_, window_ == 1 ? "iteration" : fmt::format("{} iterations", window_));
    }
    if (!is_model() || !is_worse_than_baseline(lowest_)) return {};
    return fmt::format(" with a loss of {:.3g}, where weights of zero have {:.3g}", lowest_, baseline());
  }

 private:
  bool ended_by(StopReason reason) const { return summary_.stop_reason == reason; }
  bool is_model() const { return context_.baseline_loss != nullptr; }
  double baseline() {
    if (baseline_) return *baseline_;
    // Zero weights fit constant targets exactly, which no other start can be held to.
    const double loss = context_.baseline_loss();
    return baseline_.emplace(loss > 1e-10 * std::min(first_, 1.0) ? loss : first_);
  }

  bool was_cut_off() const {
    return ended_by(StopReason::time_limit) || ended_by(StopReason::line_search_failed) ||
           (ended_by(StopReason::iteration_limit) && !context_.is_planned);
  }

  // An objective that is not a model has no baseline, and so never counts as better than one.
  bool is_worse_than_baseline(double loss) { return !is_model() || loss > (1 + 2 * notable_share) * baseline(); }

  double lowest_until(Index iteration) const {
    double lowest = iteration == summary_.iterations ? summary_.last.loss : summary_.history[iteration].loss;
    for (Index i = 0; i < iteration; ++i) lowest = std::min(lowest, summary_.history[i].loss);
    return lowest;
  }

  // Whether a fall in the last tenth of the run shows that more is to come.
  bool is_notable(double fall) {
    const double whole_fall = first_ - lowest_;
    if (fall <= 0) return false;
    if (is_model()) {
      // A run that has not slowed down is far from done even if it is slow.
      const bool is_steady = fall > whole_fall / 20;
      const bool has_hardly_begun = lowest_ > (1 - notable_share) * baseline();
      return (is_steady && has_hardly_begun) || fall > notable_share * (is_steady ? 0.05 : 1) * baseline();
    }
    // Along a curved valley the weights still change in their first digits while the loss changes in its sixth.
    const double epsilon = context_.epsilon;
    if (context_.tests_convergence) {
      return fall > std::max(std::sqrt(epsilon) * std::abs(lowest_), epsilon * epsilon * whole_fall);
    }
    return fall > std::max(1e-3 * std::min(std::abs(lowest_), whole_fall), std::sqrt(epsilon) * whole_fall);
  }

  const Summary& summary_;
  const Stopping& stopping_;
  const VerdictContext& context_;
  Index window_;
  double first_, last_, lowest_;
  std::optional<double> baseline_;
};

std::string_view usual_remedy(const Summary& summary) {
  if (summary.verdict == Verdict::diverged) return "take smaller steps, scale the data, or use the solver lbfgs";
  if (summary.stop_reason == StopReason::line_search_failed) return "check the derivatives, or start elsewhere";
  if (summary.verdict == Verdict::no_progress) return "change the size of the steps, or use the solver lbfgs";
  if (summary.stop_reason == StopReason::time_limit) return "raise max_seconds";
  if (summary.stop_reason == StopReason::evaluation_limit) return "raise max_evaluations";
  return summary.stop_reason == StopReason::iteration_limit ? "raise max_iterations" : "check the validation data";
}

}  // namespace

void give_verdict(Summary& summary, const Stopping& stopping, const VerdictContext& context) {
  using enum StopReason;
  const StopReason reason = summary.stop_reason;
  if (reason == target_loss || reason == converged || reason == zero_gradient || reason == small_gradient) return;
  if (reason == interrupted || reason == callback || (reason == iteration_limit && summary.iterations == 0)) return;

  FinishedRun run(summary, stopping, context);
  if (reason != diverged && run.blew_up()) {
    summary.stop_reason = diverged;
    summary.message = fmt::format("the loss grew from {:.3g} to {:.3g} by iteration {}", summary.initial_loss,
                                  summary.last.loss, summary.iterations);
  }
  if (summary.stop_reason == diverged) {
    summary.verdict = Verdict::diverged;
    summary.complaint = "the solver diverged: " + summary.message;
  } else if (run.made_no_progress()) {
    summary.verdict = Verdict::no_progress;
    summary.complaint = fmt::format("the solver did not improve on its first loss of {:.3g}: {}", summary.initial_loss,
                                    summary.message);
  } else if (const std::string rest = run.unfinished_work(); !rest.empty()) {
    summary.verdict = Verdict::unfinished;
    summary.complaint = fmt::format("the solver did not converge: {}{}", summary.message, rest);
  }
}

void report_verdict(const Summary& summary, std::string_view remedy) {
  if (summary.verdict == Verdict::sound) return;
  const std::string message = fmt::format("{}; {}", summary.complaint, remedy.empty() ? usual_remedy(summary) : remedy);
  if (summary.verdict == Verdict::diverged) throw DivergenceError(message);
  warn({Warning::Kind::convergence, message});
}

}  // namespace tandem
