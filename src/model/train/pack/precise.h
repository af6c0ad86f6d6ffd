#pragma once

#include "core/progress.h"
#include "model/train/pack/fold_model.h"

namespace tandem {

// Small tanh networks by Levenberg-Marquardt with a Bayesian penalty. On a smooth function without noise, they reach more
// digits than steps on batches do. `rival` has the best outputs so far. The result has no networks if the data look too
// noisy, if the fits would take too long, or if the first one loses to the rival.
FoldModel fit_precise(const TrainingProblem& problem, const FoldedRows& rows, const HeldOutLoss& loss,
                      const HeldOutputs& rival, const HeldOutputs& constant, const ShouldContinue& should_continue);

}  // namespace tandem
