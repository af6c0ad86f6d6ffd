#pragma once

#include "spatial/hdbscan/selection.h"

namespace tandem {

struct FlatClusters {
  Memberships memberships;
  std::vector<ClusterLevels> levels;  // For each label.
};

// All of HDBSCAN that follows the spanning tree, which must be as CondensedTree asks.
FlatClusters flat_clusters(const SpanningTree& tree, const HdbscanOptions& options);

Memberships allocate_memberships(Index rows);

}  // namespace tandem
