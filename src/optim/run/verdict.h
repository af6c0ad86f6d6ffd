#pragma once

#include <functional>

#include "tandem/optim/stopping.h"
#include "tandem/optim/summary.h"

namespace tandem {

// What a verdict rests on, besides the summary.
struct VerdictContext {
  double epsilon = 0;
  // For a model, its loss with all weights at zero. It costs a pass over the data, so it is asked for only in doubt.
  std::function<double()> baseline_loss = {};
  std::function<bool()> has_zero_gradient = {};  // At the returned weights.
  double earlier_loss = 0;                       // The largest first loss of the sound runs that this one carries on.
  bool is_planned = false, carries_on = false;
  bool has_unbounded_steps = false;  // They grow with the gradient, so a rising loss feeds itself.
  bool tests_convergence = false;    // The solver would have stopped by itself, had it been done.
  bool accepts_each_step = false;    // By a loss that is not the one in the history.
};

// Sets the verdict and the complaint. A loss that blew up makes the reason `diverged` too.
void give_verdict(Summary& summary, const Stopping& stopping, const VerdictContext& context);

// Throws DivergenceError for a run that diverged, and warns of any other run that is not sound. The message is the
// complaint and then the remedy, which by default names the options of minimize().
void report_verdict(const Summary& summary, std::string_view remedy = {});

}  // namespace tandem
