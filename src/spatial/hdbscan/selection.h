#pragma once

#include "spatial/hdbscan/condensed_tree.h"
#include "tandem/spatial/hdbscan_options.h"

namespace tandem {

// The levels of a selected cluster that decide a row's membership.
struct ClusterLevels {
  double limit;  // A row that leaves at a greater level is noise.
  double peak;   // As in CondensedCluster.

  double probability_at(double level) const { return level <= peak ? 1 : peak / level; }
};

struct SelectedClusters {
  std::vector<ClusterLevels> levels;
  // For each condensed cluster, the place in `levels` of the selected one that holds it, or no_cluster.
  std::vector<std::int32_t> holders;
};

SelectedClusters select_clusters(const std::vector<CondensedCluster>& clusters, const HdbscanOptions& options);

}  // namespace tandem
