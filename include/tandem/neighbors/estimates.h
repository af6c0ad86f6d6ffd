#pragma once

#include "tandem/neighbors/index.h"

// Regression, classification and outlier scores from nearest neighbours. Results have a row for each query, and are
// float64 on the CPU. They are computed on the index's device, unless the search passes through the host, as with a
// buffer tree, a periodic box, a radius, or several devices or ranks. Each rank gives its own rows' targets.

namespace TANDEM_PUBLIC tandem {

enum class Weights {
  uniform,
  distance,  // 1 / distance. If some neighbours are at distance 0, they alone count, equally.
};

std::string_view to_string(Weights weights);
Weights parse_weights(std::string_view name);

// Takes distances, with a row for each of some queries that have equally many neighbours, and returns a weight for each.
// Both are float64 on the CPU. No weight may be negative or NaN. If some of a query's are infinite, they alone count,
// equally. The function is called on the caller's thread.
using WeightFunction = std::function<Matrix(const Matrix& distances)>;

// A query may have no neighbour within the radius, or none with a weight above 0. Its means are then NaN, its shares of
// the vote are 0, and its class is -1.
struct EstimateOptions {
  std::optional<Index> k = {};  // By default 5 or, with a radius, all rows within it.
  Weights weights = Weights::uniform;
  bool exclude_own_row = false;
  ProgressCallback progress = {};
  std::optional<double> radius = {};    // Only rows within this distance count, inclusive.
  WeightFunction weight_function = {};  // In place of `weights`.
};

// The weighted mean of the neighbours' rows of `targets`.
Matrix neighbor_means(const NeighborIndex& index, const RowSource& queries, const Matrix& targets,
                      const EstimateOptions& options);

// Each class's share of the vote. `labels` is a column of 0 ... classes - 1.
Matrix neighbor_votes(const NeighborIndex& index, const RowSource& queries, const Matrix& labels, Index classes,
                      const EstimateOptions& options);

// The class that wins the vote, as a column of int64. A tie goes to the lowest. Many classes cost no more than a few.
Matrix neighbor_classes(const NeighborIndex& index, const RowSource& queries, const Matrix& labels, Index classes,
                        const EstimateOptions& options);

// The local outlier factor (Breunig et al. 2000) is about 1 within a cluster, and greater outside. A row with k or more
// duplicates takes, as its k-distance, the distance to the k-th other distinct point.
struct OutlierFactors {
  Matrix k_distances;  // Each member is a column, with an entry for each of the index's own rows.
  Matrix densities;
  Matrix factors;
};

OutlierFactors find_outlier_factors(const NeighborIndex& index, Index k, const ProgressCallback& progress = {});
// The outlier factors of new rows, given find_outlier_factors() of the index. New rows do not affect each other.
Matrix outlier_factors_of(const NeighborIndex& index, const RowSource& queries, Index k, const OutlierFactors& own,
                          const ProgressCallback& progress = {});

}  // namespace TANDEM_PUBLIC tandem
