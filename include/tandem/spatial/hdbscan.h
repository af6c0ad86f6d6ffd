#pragma once

// HDBSCAN (Campello, Moulavi and Sander 2013): the clusters of DBSCAN at every radius, of which the most stable are kept.

#include "tandem/spatial/dbscan.h"
#include "tandem/spatial/spanning_tree.h"

namespace tandem {
struct HdbscanState;
}

namespace TANDEM_PUBLIC tandem {

enum class ClusterSelection { excess_of_mass, leaf };

// The names are "eom" and "leaf".
std::string_view to_string(ClusterSelection selection);
ClusterSelection parse_cluster_selection(std::string_view name);

struct HdbscanOptions {
  Index min_cluster_size = 5;
  std::optional<Index> min_samples = {};  // As in SpanningTreeOptions. The default is min_cluster_size.
  ClusterSelection selection = ClusterSelection::excess_of_mass;
  double selection_epsilon = 0;  // Clusters that part below this distance stay together.
  std::optional<Index> max_cluster_size = {};
  bool allow_single_cluster = false;
  double alpha = 1;                // As in SpanningTreeOptions.
  ProgressCallback progress = {};  // Cancelling throws Interrupted.
};

// Columns on the CPU, with an entry for each row.
struct Memberships {
  Matrix labels;         // int64, with noise_label for noise.
  Matrix probabilities;  // float64: how firmly the row belongs to its cluster, from 0 to 1.
};

// Edges of one weight are merged at once, so the partition does not depend on the order of the rows. Clusters are
// numbered by their lowest rows. A copy shares its state, and any number of threads may use it at once.
class Hdbscan {
 public:
  // Clusters the index's own rows, on its one device.
  explicit Hdbscan(const NeighborIndex& index, const HdbscanOptions& options = {});
  // Restores the clusters of this index from arrays(), which does not hold the index.
  Hdbscan(const NeighborIndex& index, const IndexArrays& arrays);
  IndexArrays arrays() const;
  // The same clusters, for a copy of the index on another device.
  Hdbscan with_index(const NeighborIndex& copy) const;

  const NeighborIndex& index() const;
  const HdbscanOptions& options() const;  // With min_samples given, and without the callback.
  Index count() const;                    // Of the clusters.
  const Memberships& memberships() const;
  const SpanningTree& spanning_tree() const;  // On the CPU.

  // Each cluster's mean, weighted by the probabilities, as a row of float64. `rows` are those that the index was given.
  // In a periodic box and on the sphere, the mean is taken there.
  Matrix centroids(const RowSource& rows) const;
  // For each cluster, the row with the least sum of distances to the cluster's rows, weighted by their probabilities.
  std::vector<Index> medoids(const ProgressCallback& progress = {}) const;
  // The labels of DBSCAN's core rows at that radius. Other rows, and clusters with fewer rows than that size, are noise.
  Matrix dbscan_clustering(double cut_distance, Index min_cluster_size = 5) const;
  // The cluster that each new row would join. The clusters stay as they are.
  Memberships predict(const RowSource& queries, const ProgressCallback& progress = {}) const;

 private:
  std::shared_ptr<const HdbscanState> state_;
};

}  // namespace TANDEM_PUBLIC tandem
