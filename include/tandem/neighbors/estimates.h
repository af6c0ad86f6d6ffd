#pragma once

#include "tandem/neighbors/index.h"

// What the neighbours say about a query. Results are float64 on the CPU, with a row for each query. They are reduced
// on the index's device, so that the neighbours need not travel, unless the search itself passes through the host:
// a buffer tree, a periodic box, cosine, haversine, or several devices or ranks. Each rank gives the targets of its own rows.

namespace TANDEM_PUBLIC tandem {

enum class Weights {
  uniform,
  distance,  // 1 / distance. If some neighbours are at distance 0, they alone count, equally.
};

std::string_view to_string(Weights weights);
Weights parse_weights(std::string_view name);

struct EstimateOptions {
  Index k = 5;
  Weights weights = Weights::uniform;
  bool exclude_own_row = false;
  ProgressCallback progress = {};
};

// The weighted mean of the neighbours' rows of `targets`.
Matrix neighbor_means(const NeighborIndex& index, const RowSource& queries, const Matrix& targets,
                      const EstimateOptions& options);

// Each class's share of the vote. `labels` is a column of 0 ... classes - 1.
Matrix neighbor_votes(const NeighborIndex& index, const RowSource& queries, const Matrix& labels, Index classes,
                      const EstimateOptions& options);

// The winner of that vote, as a column of int64; in a tie, the lowest class. Many classes cost no more than a few.
Matrix neighbor_classes(const NeighborIndex& index, const RowSource& queries, const Matrix& labels, Index classes,
                        const EstimateOptions& options);

// The local outlier factor (Breunig et al. 2000): about 1 within a cluster, and greater outside. A row with k or more
// twins takes, as its k-distance, the distance to the k-th other place that has rows.
struct OutlierFactors {
  Matrix k_distances;  // Each is a column, for the index's own rows.
  Matrix densities;
  Matrix factors;
};

OutlierFactors find_outlier_factors(const NeighborIndex& index, Index k, const ProgressCallback& progress = {});
// The factors of new rows, which do not change those of the old.
Matrix outlier_factors_of(const NeighborIndex& index, const RowSource& queries, Index k, const OutlierFactors& own,
                          const ProgressCallback& progress = {});

}  // namespace TANDEM_PUBLIC tandem
