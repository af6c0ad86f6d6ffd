#pragma once

#include "tandem/neighbors/index.h"

namespace tandem {

// Replaces each k-distance that is 0, or is only rounding, by the k-distinct-distance of Breunig et al. (2000): the
// distance to the k-th other distinct point. `found` has the k nearest of each of the index's own rows. Collective.
void use_k_distinct_distances(const NeighborIndex& index, const Neighbors& found, const Matrix& k_distances,
                              const ProgressCallback& progress);

}  // namespace tandem
