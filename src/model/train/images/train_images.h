#pragma once

#include "model/train/problem.h"

namespace tandem {

// The default training on images. The first rank trains on all the ranks' rows, on the first of its devices.
Training train_images(const TrainingProblem& problem);

}  // namespace tandem
