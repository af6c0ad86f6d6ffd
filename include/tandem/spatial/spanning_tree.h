#pragma once

// The minimum spanning tree of an index's rows.

#include "tandem/neighbors/index.h"

namespace TANDEM_PUBLIC tandem {

// An edge's weight is the rows' *mutual reachability*: the greatest of their distance and their two core distances.
struct SpanningTreeOptions {
  // A row's *core distance* is that of its min_samples-th nearest row, counting itself. With 1, weights are distances.
  Index min_samples = 1;
  double alpha = 1;                // The rows' distance is divided by this, and their core distances are not.
  Device result_device = {};       // The CPU or the index's device.
  ProgressCallback progress = {};  // Cancelling throws Interrupted.
};

// The edges are ordered by (weight, lower row, higher row). Among equal weights the lower rows win a place in the tree,
// so there is one answer.
struct SpanningTree {
  Matrix edges;           // [rows - 1][lower row, higher row], int64.
  Matrix weights;         // A column, in the index's dtype.
  Matrix core_distances;  // Likewise, with an entry for each row.
};

// It runs on one device, and throws for an index that is split among chunks, devices or ranks.
SpanningTree minimum_spanning_tree(const NeighborIndex& index, const SpanningTreeOptions& options = {});

}  // namespace TANDEM_PUBLIC tandem
