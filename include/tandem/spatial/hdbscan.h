#pragma once

// HDBSCAN (Campello, Moulavi and Sander 2013): the clusters of DBSCAN at every radius, of which the most stable are kept.

#include "tandem/spatial/dbscan.h"
#include "tandem/spatial/hdbscan_options.h"
#include "tandem/spatial/spanning_tree.h"

namespace tandem {
struct HdbscanState;
}

namespace TANDEM_PUBLIC tandem {

// Edges of one weight are merged at once, so the partition does not depend on the order of the rows. Clusters are
// numbered by their lowest rows. A copy shares its state, and any number of threads may use it at once.
class Hdbscan {
 public:
  // Clusters the index's own rows, on its one device.
  explicit Hdbscan(const NeighborIndex& index, const HdbscanOptions& options = {});
  // Restores the clusters of this index from arrays(), which does not hold the index.
  Hdbscan(const NeighborIndex& index, const IndexArrays& arrays);
  IndexArrays arrays() const;
  // The same clusters, for a copy of the index on another device or, under haversine, in the other unit.
  Hdbscan with_index(const NeighborIndex& copy) const;

  const NeighborIndex& index() const;
  const HdbscanOptions& options() const;  // With min_samples given, and without the callback.
  Index count() const;                    // Of the clusters.
  const Memberships& memberships() const;
  const SpanningTree& spanning_tree() const;  // On the CPU.

  // Each cluster's mean, weighted by the probabilities, as a row of float64. `rows` are those that the index was given.
  // In a periodic box and on the sphere, the mean is taken there. A periodic value or a longitude lies within a period
  // from 0, or around 0 if its column has a negative value. A column of codes gets the code with the most weight.
  Matrix centroids(const RowSource& rows) const;
  // For each cluster, the row with the least sum of distances to the cluster's rows, weighted by their probabilities.
  // Among sums that are equal but for rounding, the lowest row wins.
  std::vector<Index> medoids(const ProgressCallback& progress = {}) const;
  // The labels of DBSCAN's core rows at that radius. Other rows, and clusters with fewer rows than that size, are noise.
  Matrix dbscan_clustering(double cut_distance, Index min_cluster_size = 5) const;
  // The cluster that each new row would join. The clusters stay as they are. A new row hangs on the one of its
  // 2 * min_samples nearest rows that is nearest by mutual reachability. It is noise if that row is, if their cluster has
  // merged with another at that distance, or if two clusters have the same claim. The index's rows get their own labels.
  Memberships predict(const RowSource& queries, const ProgressCallback& progress = {}) const;

 private:
  std::shared_ptr<const HdbscanState> state_;
};

}  // namespace TANDEM_PUBLIC tandem
