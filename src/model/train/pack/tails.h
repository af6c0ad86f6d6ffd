#pragma once

#include "model/train/pack/folds.h"

namespace tandem {

// Squashing makes a wild cell harmless, but it also bends the long tail of a column such as an income, which a target may
// follow in a straight line. These are a regression's rows under the standard scaling, with their inputs on the CPU, for
// held-out rows to judge. There are none if the user named a scale, or if a wild cell would crush its column.
// It is collective.
std::optional<FoldedRows> with_whole_tails(const TrainingProblem& problem, const FoldedRows& robust);

}  // namespace tandem
