#pragma once

#include <functional>

#include "tandem/optim/stopping.h"
#include "tandem/optim/summary.h"

namespace tandem {

// What a verdict rests on, besides the summary.
struct VerdictContext {
  double epsilon = 0;
  // A model's loss with all weights at zero; empty for other objectives. It costs a pass, so it is a last resort.
  std::function<double()> baseline_loss = {};
  std::function<bool()> has_zero_gradient = {};  // Whether the gradient is zero at the returned weights.
  double earlier_loss = 0;                       // The largest first loss of the sound runs that this run continues.
  bool is_planned = false, carries_on = false;
  bool has_unbounded_steps = false;  // The steps grow with the gradient, so a rising loss feeds itself.
  bool tests_convergence = false;    // The solver stops by itself once it has converged.
  bool accepts_each_step = false;    // The solver tests each step by a loss other than the one in the history.
};

// Sets the summary's verdict and complaint. If the loss blew up, the stop reason becomes `diverged` too.
void give_verdict(Summary& summary, const Stopping& stopping, const VerdictContext& context);

// Throws DivergenceError for a run that diverged, and warns of any other run that is not sound. The message is the
// complaint and then the remedy, which by default names the options of minimize().
void report_verdict(const Summary& summary, std::string_view remedy = {});

}  // namespace tandem
