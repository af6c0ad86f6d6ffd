#pragma once

#include "tandem/model/internal/places.h"
#include "tandem/model/saved_index.h"

namespace tandem {

// Loads an index so that, under haversine, it takes queries and gives distances in `angles`. A file from before format
// version 4 keeps its own unit, with a warning.
SavedIndex load_index(const std::filesystem::path& path, Angles angles);

// The index on the device that the options choose for `queries` searches. Asking for another dtype is an OptionError.
NeighborIndex place_index(const NeighborIndex& index, const ComputeOptions& options, Index queries, Index k);

}  // namespace tandem
