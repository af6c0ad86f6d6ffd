#pragma once

// The hierarchy of the clusters that have at least min_cluster_size rows.
//
// A *level* is a mutual reachability distance. As it falls, a cluster is born from its parent, sheds rows, and dies:
// it splits into two or more children, or into pieces that are all too small. The edges of one weight go at once.

#include <cmath>
#include <cstdint>
#include <vector>

#include "tandem/spatial/spanning_tree.h"

namespace tandem {

constexpr std::int32_t no_cluster = -1;

struct CondensedCluster {
  std::int32_t parent = no_cluster;
  std::int32_t size = 0;    // At its birth.
  double birth = HUGE_VAL;  // The cluster exists below this level.
  double death = 0;
  // The least level above 0 from its death up to its birth. That is its death, unless it ends in twins.
  double peak = HUGE_VAL;
  // The integral of its size over lambda = 1 / level. It is held times `peak`, so that it overflows at no scale. It is
  // infinite if the cluster ends in twins.
  double stability = 0;
};

// Where a row stops being in any cluster.
struct RowExit {
  std::int32_t cluster;  // If `edge` weighs as much as this cluster's birth, it is the parent that the row leaves.
  std::int32_t edge;
};

class CondensedTree {
 public:
  // The tree is on the CPU, with its rows in range and its weights finite and rising. Throws DataError for a cycle.
  CondensedTree(const SpanningTree& tree, Index min_cluster_size, const ProgressCallback& progress);

  // Children come before their parents, so the root is the last. There is none if the rows are too few.
  const std::vector<CondensedCluster>& clusters() const { return clusters_; }

  // There must be a cluster.
  RowExit exit_of(Index row) const {
    const GroupNode& root = nodes_[root_of(row)];
    return {cluster_of_draft_[draft_in(root.link)], root.edge};
  }

 private:
  // A row in a union-find of the *groups*, which are the components that are too small for a cluster. A group that joins
  // a cluster stays as it is, and so records its rows' exit.
  struct GroupNode {
    // Another row of the group. At the root: minus the group's size, or once it has joined a draft, link_to(draft).
    std::int32_t link;
    std::int32_t edge;  // At the root: the edge by which the group joined.
  };
  class Drafts;

  std::int32_t link_to(std::int32_t draft) const { return -min_size_ - draft; }
  std::int32_t draft_in(std::int32_t link) const { return -min_size_ - link; }
  // Groups are joined by size, so no path is longer than log2(min_size_).
  std::int32_t root_of(Index row) const {
    while (nodes_[row].link >= 0) row = nodes_[row].link;
    return static_cast<std::int32_t>(row);
  }
  template <class T>
  void add_edges(const SpanningTree& tree, Index begin, Index end, Drafts& drafts);

  std::int32_t min_size_ = 0;
  Matrix storage_;
  GroupNode* nodes_ = nullptr;
  std::vector<std::int32_t> cluster_of_draft_;
  std::vector<CondensedCluster> clusters_;
};

}  // namespace tandem
