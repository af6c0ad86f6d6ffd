#pragma once

// How good a model of the default training is, by its outputs on held-out rows.

#include "model/train/pack/held_out_loss.h"

namespace tandem {

// R squared or the log loss, as HeldOutScore has them. A regression's outputs may be for just the first rows.
double held_out_score(const HeldOutputs& outputs, const FoldedRows& rows, const HeldOutLoss& loss);
HeldOutRows held_out_rows(const HeldOutputs& outputs, const HeldOutputs& constant, const FoldedRows& rows,
                          const HeldOutLoss& loss);

// Warns if a training's held-out rows show its model to be no better than a constant.
void warn_if_no_better_than_constant(const Training& training);

}  // namespace tandem
