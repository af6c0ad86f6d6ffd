#pragma once

// DBSCAN within one tree, on its device. dbscan.cl has the terms.
//
// Core points are joined in a union-find by a walk from each. A walk passes over any box whose core points are already
// in its own component, so dense regions are joined beforehand at little cost: each point to its anchor, and then by
// walks from ever denser samples. What is left for the last walks does not grow with the number of neighbours.

#include "spatial/places/self_search.h"
#include "tandem/spatial/clusters.h"

namespace tandem {

class TreeDbscan {
 public:
  // The tree is on `device`. The callback must outlive this object.
  TreeDbscan(const MetricEmbedding& embedding, Tree tree, const Device& device, double radius,
             const ProgressCallback& progress);
  // Whether a device has room for the work on that many rows, and for `other_bytes`.
  static bool fits(Index rows, const Device& device, std::size_t other_bytes = 0);

  // The Kind of each place: by counting, or from that of each row on the CPU.
  Matrix kinds_by_count(Index min_samples) const;
  Matrix kinds_by_place(const Matrix& by_row) const;
  // For each place, the name of its cluster if it is core and otherwise -1, as int64 with room for ranges.
  Matrix join_cores(const Matrix& kinds) const;
  DbscanClusters clusters(Matrix kinds) const;

 private:
  // A forest (forest.cl), and each place's root when it was last looked up, with room for ranges.
  struct Components {
    Matrix parents, labels;
  };

  void label_by_roots(const Matrix& kinds, const Components& components) const;
  void walk_from(const Matrix& places, Skip skip, const Components& components) const;
  void walk_from_all(const Matrix& kinds, const Components& components) const;
  Matrix names_by_row(const Matrix& kinds) const;
  template <auto kernel, class... Arguments>
  void run(const std::string& name, Index count, const Arguments&... arguments) const;

  SelfSearch search_;
  Index rows_, places_;
  double limit_;
  const ProgressCallback& progress_;
};

}  // namespace tandem
