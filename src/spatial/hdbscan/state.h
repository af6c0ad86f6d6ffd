#pragma once

#include "spatial/hdbscan/flat_clusters.h"

namespace tandem {

// What an Hdbscan holds. Its distances are in the index's unit.
struct HdbscanState {
  NeighborIndex index;
  HdbscanOptions options;
  SpanningTree tree;
  FlatClusters clusters;

  // Converting angles rounds, and could make two weights tie. Clusters are therefore stored as they were found.
  struct AsFound {
    bool degrees;
    double selection_epsilon;
    SpanningTree tree;
    std::vector<ClusterLevels> levels;
  };
  AsFound found = {index.options().degrees, options.selection_epsilon, tree, clusters.levels};
};

// The options with min_samples given. Throws unless they are valid for so many rows.
HdbscanOptions checked_options(HdbscanOptions options, Index rows);

// The state with its distances converted from those that were found.
std::shared_ptr<const HdbscanState> in_unit_of_index(HdbscanState state);

}  // namespace tandem
