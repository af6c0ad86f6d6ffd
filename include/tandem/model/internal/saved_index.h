#pragma once

#include "tandem/model/saved_index.h"

namespace tandem {

// The precision to search in: the data's, unless the options or the metric say otherwise.
Dtype search_dtype(const ComputeOptions& compute, const IndexOptions& options, Dtype of_data, Scale scale);

// The index on the device that the options choose for that many queries. Its dtype cannot change.
NeighborIndex place_index(const NeighborIndex& index, const ComputeOptions& options, Index queries, Index k);

}  // namespace tandem
