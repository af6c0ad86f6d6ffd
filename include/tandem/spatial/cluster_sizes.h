#pragma once

// How many rows each cluster has. On ranks the calls are collective, and each rank gives the labels of its own rows.

#include "tandem/cluster/cluster.h"
#include "tandem/spatial/clusters.h"

namespace TANDEM_PUBLIC tandem {

// The rows with each label from 0 to count - 1. The clusters may be nearly as many as the rows, so each rank gets the
// sizes of an equal share of them, in the order of the ranks.
std::vector<Index> cluster_sizes(const Matrix& labels, Index count, const Cluster& ranks = {});

// Makes the rows of clusters with fewer than `min_size` rows noise, and no longer core. The others keep their order.
DbscanClusters without_small_clusters(const DbscanClusters& clusters, Index min_size, const Cluster& ranks = {});

}  // namespace TANDEM_PUBLIC tandem
