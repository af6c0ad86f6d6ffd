#pragma once

// Clusters of rows that lie within a radius of each other: DBSCAN, and with min_samples = 1 friends-of-friends.

#include "tandem/neighbors/index.h"
#include "tandem/spatial/clusters.h"

namespace TANDEM_PUBLIC tandem {

struct DbscanOptions {
  // A row is *core* if this many rows lie within the radius, inclusive. It counts itself.
  Index min_samples = 5;
  // What each row counts for, if not 1. Any finite weight will do. Their sum is exact, and is rounded once.
  std::optional<std::vector<double>> weights = {};
  Device result_device = {};       // The CPU or the index's device.
  ProgressCallback progress = {};  // Cancelling throws Interrupted.
};

// Clusters the index's own rows, and lists no pairs on the way. On ranks the call is collective. Each rank gives the
// weights of the rows that it gave, and gets their labels, and the core rows among them by their places in `labels`.
DbscanClusters dbscan(const NeighborIndex& index, double radius, const DbscanOptions& options = {});

}  // namespace TANDEM_PUBLIC tandem
