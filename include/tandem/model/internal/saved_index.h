#pragma once

#include "tandem/model/saved_index.h"

namespace tandem {

// The index on the device that the options choose for `queries` searches. Asking for another dtype is an OptionError.
NeighborIndex place_index(const NeighborIndex& index, const ComputeOptions& options, Index queries, Index k);

}  // namespace tandem
