#pragma once

// The options and results of HDBSCAN. hdbscan.h has the class that takes them.

#include <optional>
#include <string_view>

#include "tandem/core/progress.h"
#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

// Excess of mass keeps a cluster unless those within it are more stable together. Leaf keeps those that never split.
enum class ClusterSelection { excess_of_mass, leaf };

// The names are "eom" and "leaf".
std::string_view to_string(ClusterSelection selection);
ClusterSelection parse_cluster_selection(std::string_view name);

struct HdbscanOptions {
  Index min_cluster_size = 5;             // At least 2.
  std::optional<Index> min_samples = {};  // As in SpanningTreeOptions. The default is min_cluster_size.
  ClusterSelection selection = ClusterSelection::excess_of_mass;
  double selection_epsilon = 0;  // Clusters that part below this distance stay together, whatever their size.
  std::optional<Index> max_cluster_size = {};  // Excess of mass passes over larger clusters. Leaves may have any size.
  // Whether the cluster of all rows may be kept. It then has the rows that are in a cluster at selection_epsilon or,
  // without that, at the distance where it splits or ends.
  bool allow_single_cluster = false;
  double alpha = 1;                // As in SpanningTreeOptions.
  ProgressCallback progress = {};  // Cancelling throws Interrupted.
};

// Columns on the CPU, with an entry for each row.
struct Memberships {
  Matrix labels;  // int64, with noise_label for noise.
  // float64: how firmly the row belongs to its cluster, from 0 to 1. It is the distance at which the cluster splits or
  // ends, over that at which the row leaves it. A cluster that ends in twins takes its least distance above 0.
  Matrix probabilities;
};

}  // namespace TANDEM_PUBLIC tandem
