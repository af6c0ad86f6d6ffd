#pragma once

#include "model/train/pack/folds.h"
#include "model/train/surrogate/samples.h"

namespace tandem {

// Some of all ranks' rows in their own units, by their numbers in FoldedRows. It is collective.
Samples fetch_samples(const TrainingProblem& problem, const FoldedRows& rows, const std::vector<Index>& wanted);

// A training's rows as a surrogate takes them. The scored rows come first, so that it is judged on the same ones as the
// pack.
struct SurrogateRows {
  // It is collective, and takes at most `most` training rows.
  SurrogateRows(const TrainingProblem& problem, const FoldedRows& rows, Index most);

  Samples scored;  // As they were given.
  // Training rows with the same inputs, or all but, are one row here, with their mean and their total weight.
  Split split;
  std::vector<Index> places;  // Of each scored row, in split.scored().
};

}  // namespace tandem
