#pragma once

#include "tandem/model/model.h"
#include "tandem/model/saved_index.h"

namespace tandem {

// A knn model from an index that is already built. `targets` has a row for each row of the index.
Model neighbor_model(const SavedIndex& saved, const Table& targets, Task task, Index k, Weights weights);

}  // namespace tandem
