#pragma once

#include "tandem/model/train.h"

namespace tandem {

// A knn model from an index that is already built.
Model neighbor_model(const SavedIndex& saved, const Table& targets, Task task, Index k, Weights weights);

}  // namespace tandem
