#pragma once

#include "model/train/dataset.h"
#include "model/train/plan.h"

namespace tandem {

// Multiplies the rows' weights by those of their classes, and drops the rows whose weight is zero.
Dataset weighted(Dataset data, const Preprocessor& preprocessor, const DataPlan& plan);

}  // namespace tandem
