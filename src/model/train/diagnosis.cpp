#include "model/train/diagnosis.h"

#include "core/fail.h"
#include "model/train/auto_policy.h"
#include "model/train/option_table.h"
#include "optim/run/verdict.h"

namespace tandem {
namespace {

// The first few steps of a sound run may overshoot.
bool was_brief(const Summary& summary) {
  return summary.stop_reason == StopReason::iteration_limit && summary.iterations < 10;
}

std::string remedy_for_bad_steps(const TrainOptions& options) {
  const std::string solver = options.is_partial ? solver_before_data(options) : options.solver;
  const std::optional<Scale> scale = options.start ? options.start->scaling().scale : options.scale;
  const bool has_rate = takes_learning_rate(solver);
  if (scale == Scale::none) return has_rate ? "scale the data, or lower the learning rate" : "scale the data";
  if (has_rate) return "change the learning rate, or leave the solver to auto";
  return solver == "auto" ? "check that the features vary, or name a solver" : "leave the solver to auto";
}

std::string remedy_for(const Summary& summary, const TrainOptions& options) {
  constexpr const char* more_iterations = "allow more iterations (--iterations, max_iter)";
  if (summary.verdict == Verdict::no_progress && was_brief(summary)) return more_iterations;
  if (summary.verdict != Verdict::unfinished) return remedy_for_bad_steps(options);
  if (summary.stop_reason == StopReason::time_limit) return "allow more time";
  if (summary.validation_loss && summary.kept_iteration == 0)
    return "check that the validation rows are like the others";
  if (summary.stop_reason == StopReason::iteration_limit) return more_iterations;
  return remedy_for_bad_steps(options);
}

}  // namespace

void require_not_diverged(const Summary& summary, const TrainOptions& options) {
  // A loss that stays level may have been at its least from the start, as it is for constant features.
  const bool only_rose =
      summary.verdict == Verdict::no_progress && !was_brief(summary) && summary.last.loss > 1.1 * summary.initial_loss;
  if (summary.verdict == Verdict::diverged || (only_rose && !options.start && !options.is_partial)) {
    fail<DivergenceError>("{}; {}", summary.complaint, remedy_for(summary, options));
  }
}

void warn_if_unfinished(const Summary& summary, const TrainOptions& options) {
  if (!options.is_partial) report_verdict(summary, remedy_for(summary, options));
}

}  // namespace tandem
