#pragma once

#include "tandem/model/internal/places.h"
#include "tandem/model/saved_clusters.h"

namespace tandem {

// Loads clusters so that, under haversine, they take queries and distances in `angles`, as load_index() does.
SavedClusters load_clusters(const std::filesystem::path& path, Angles angles);

}  // namespace tandem
