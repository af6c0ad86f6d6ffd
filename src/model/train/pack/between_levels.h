#pragma once

#include "model/model.h"
#include "model/train/pack/held_out_loss.h"

namespace tandem {

// A blend may know a grid's rows by heart and nothing between them. If its networks part there by far more than their
// held-out errors, this adds that gap to the errors of `outputs`, and returns true. It is collective.
bool add_errors_between_levels(const ModelState& blend, const TrainingProblem& problem, const FoldedRows& rows,
                               const HeldOutLoss& loss, HeldOutputs& outputs);

}  // namespace tandem
