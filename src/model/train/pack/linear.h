#pragma once

// The two simple models that the default training measures itself against.

#include "core/progress.h"
#include "model/train/pack/fold_model.h"

namespace tandem {

// The outputs that fit the rows best without looking at their inputs.
std::vector<double> constant_outputs(const HostRows& rows, const RowLoss& loss);
HeldOutputs repeated(const std::vector<double>& outputs, Index rows);
HeldOutputs held_out_constant(const FoldedRows& rows);

// Ridge or logistic regression, with the penalty that held-out rows prefer. Cancelling gives the best so far.
// It seeks no further once the held-out loss is below `least_loss`.
FoldModel fit_linear(const FoldedRows& rows, const HeldOutLoss& loss, const ShouldContinue& should_continue,
                     double least_loss = 0);

}  // namespace tandem
