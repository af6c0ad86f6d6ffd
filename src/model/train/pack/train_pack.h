#pragma once

#include "model/train/problem.h"

namespace tandem {

// The default training on a table: races a pack of candidates across folds, and blends the best. It is collective.
Training train_pack(const TrainingProblem& problem);

// Warns if the held-out rows of a default training show it to be no better than a constant.
void warn_if_no_better_than_constant(const Training& training);

}  // namespace tandem
