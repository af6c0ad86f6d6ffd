#pragma once

#include "model/train/dataset.h"
#include "model/train/plan.h"

namespace tandem {

// Multiplies the rows' weights by those of their classes, and drops the rows whose weight is zero. With `sorts_few`, a
// small dataset is also sorted, and its whole weights become repeated rows.
Dataset weighted(Dataset data, const Preprocessor& preprocessor, const DataPlan& plan, bool sorts_few);

}  // namespace tandem
