#pragma once

// Weighs the candidates by their outputs on held-out rows.

#include "model/train/pack/held_out_loss.h"

namespace tandem {

// A small share costs as much to store and to run as a large one.
constexpr double least_share = 0.08;

struct Blend {
  std::vector<double> shares;  // For each candidate. They sum to 1.
  // The blend's outputs, each by shares that were chosen without its row, so that their score does not flatter.
  HeldOutputs outputs;

  // Gives a candidate with these outputs that part of every share.
  void give(Index candidate, const HeldOutputs& own, double part);
};

// Picks up to `picks` candidates, with repeats, each for lowering the loss of their mean the most (Caruana and others
// 2004). It does so for several parts of the rows, and averages the results.
// Unless the result is clearly better than the `simplest` candidate, that one gets up to half of the others' shares.
Blend blend_candidates(const std::vector<HeldOutputs>& candidates, const HeldOutLoss& loss, Index picks,
                       std::optional<Index> simplest);

}  // namespace tandem
