#pragma once

#include <functional>

#include "tandem/model/internal/places.h"
#include "tandem/model/model.h"
#include "tandem/model/saved_index.h"

namespace tandem {

// A knn model from an index that is already built. `targets` has a row for each row of the index.
Model neighbor_model(const SavedIndex& saved, const Table& targets, Task task, Index k, Weights weights);

// Loads a model so that a haversine index takes queries in `angles`, as load_index() does.
Model load_model(const std::filesystem::path& path, Angles angles);

// Predicting and scoring with just the model's columns, in its order. `take` gets each block and its first row.
void predict_blocks(const ModelState& model, const Table& features, const PredictOptions& options,
                    const std::function<void(Index, const Predictions&)>& take);
Score score_of(const ModelState& model, const Examples& examples, const ProgressCallback& progress,
               const Cluster& cluster);

}  // namespace tandem
