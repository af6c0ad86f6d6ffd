#pragma once

#include "model/train/problem.h"

namespace tandem {

// The default training on a table: races a pack of candidates across folds, and blends the best. It is collective.
Training train_pack(const TrainingProblem& problem);

}  // namespace tandem
