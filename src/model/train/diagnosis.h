#pragma once

#include "io/table.h"
#include "model/train/dataset.h"
#include "model/train/plan.h"

namespace tandem {

// Adds all that keeps this rank's rows from being trained on. It is for a training that has failed, so it is not
// collective, and it passes over what it cannot examine.
void find_training_problems(const Dataset& given, const DataPlan& plan, Problems& problems);

}  // namespace tandem
