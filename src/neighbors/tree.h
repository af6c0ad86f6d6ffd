#pragma once

#include <bit>

#include "core/arithmetic.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// The points in a leaf and the children of a node: one for each lane of a team.
constexpr int tree_width = 32;

// A k-d tree in flat arrays, the same on every device.
//
// Points are split in two along their widest axis until 32 are left. The left part always takes a power of two
// of full leaves, so the shape follows from the row count and needs no pointers. Five levels of splits fold into
// one node of 32 tight boxes. The root is node 0, and child c of node i is node 32 i + 1 + c; the nodes from
// `first_leaf` on are the leaves. Missing points and boxes lie at infinity, with row -1.
//
// Brute force uses the leaves alone, in the order of the rows.
struct Tree {
  Tree(const Matrix& points, const Device& device, bool is_split);

  bool is_split() const { return !boxes.empty(); }
  // The number of leaves, rounded up to a power of two.
  Index leaf_span() const { return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(leaf_count))); }

  // Calls visit(first node, node count, child count) for each level of inner nodes, from the bottom up.
  template <class Visit>
  void for_each_level(const Visit& visit) const {
    for (Index first = first_leaf, children = leaf_count; first > 0; children = ceil_div(children, tree_width)) {
      first = (first - 1) / tree_width;
      visit(first, ceil_div(children, tree_width), children);
    }
  }

  Index rows;
  Index cols;
  Index leaf_count;
  Index first_leaf = 1;

  Matrix leaves;       // [leaf][col][32]
  Matrix point_rows;   // [leaf][32], int32
  Matrix boxes;        // [node][low, high][col][32]
  Matrix lowest_rows;  // [node][32], int32: of the points in each box, to prune among equal distances.
  // [leaf]: the split that separates a leaf from the one before it. They only guide the order of queries.
  Matrix split_axes;  // int32
  Matrix split_values;
};

inline Tree::Tree(const Matrix& points, const Device& device, bool is_split)
    : rows(points.rows()), cols(points.cols()), leaf_count(ceil_div(rows, tree_width)) {
  const auto allocate = [&](Index count, Index width, Dtype dtype) {
    return Matrix(count, width, dtype, device, "the search index");
  };
  leaves = allocate(leaf_count, cols * tree_width, points.dtype());
  point_rows = allocate(leaf_count, tree_width, Dtype::int32);
  if (!is_split || rows == 0) return;

  for (Index capacity = tree_width; capacity < leaf_count; capacity *= tree_width) first_leaf += capacity;
  const Index nodes = (first_leaf - 1) / tree_width + ceil_div(leaf_count, tree_width);
  boxes = allocate(nodes, 2 * cols * tree_width, points.dtype());
  lowest_rows = allocate(nodes, tree_width, Dtype::int32);
  split_axes = allocate(leaf_count, 1, Dtype::int32);
  split_values = allocate(leaf_count, 1, points.dtype());
}

}  // namespace tandem
