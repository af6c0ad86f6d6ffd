#pragma once

// Weighs the candidates by their outputs on held-out rows, and says how good the result is.

#include "model/train/pack/held_out_loss.h"

namespace tandem {

struct Blend {
  std::vector<double> shares;  // For each candidate. They sum to 1.
  // The blend's outputs, each by shares that were chosen without its row, so that their score does not flatter.
  HeldOutputs outputs;
};

// Picks up to `picks` candidates, with repeats, each for lowering the loss of their mean the most (Caruana and others
// 2004). It does so for several parts of the rows, and averages the results. An empty candidate is never picked.
Blend blend_candidates(const std::vector<HeldOutputs>& candidates, const HeldOutLoss& loss, Index picks);

// R squared or the log loss, as HeldOutScore has them.
double held_out_score(const HeldOutputs& outputs, const FoldedRows& rows, const HeldOutLoss& loss);
HeldOutRows held_out_rows(const HeldOutputs& outputs, const HeldOutputs& constant, const FoldedRows& rows,
                          const HeldOutLoss& loss);

}  // namespace tandem
