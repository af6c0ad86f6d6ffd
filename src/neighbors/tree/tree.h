#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>

#include "core/arithmetic.h"
#include "neighbors/tree/rotation.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// The points in a leaf and the children of a node: one for each lane of a team.
constexpr int tree_width = 32;

// How the gaps along the columns make a key, which orders rows as their distances do. As in norms.cl.
enum class Norm : std::uint8_t { squared_l2, l1, linf };

// A k-d tree in flat arrays, the same on every device.
//
// Points are split in two along their widest axis until 32 are left. The left part always takes a power of two
// of full leaves, so the shape follows from the row count and needs no pointers. Five levels of splits fold into
// one node of 32 tight boxes. The root is node 0, and child c of node i is node 32 i + 1 + c; the nodes from
// `first_leaf` on are the leaves. Missing points and boxes lie at infinity, with row -1.
//
// Brute force uses the leaves alone, in the order of the rows.
struct Tree {
  // Supplies array number `array`, of rows x cols values.
  using Allocate = std::function<Matrix(std::size_t array, Index rows, Index cols, Dtype dtype)>;

  // With `rotated_cols`, it has a frame, and boxes of so many columns.
  Tree(Index rows, Index cols, Dtype dtype, bool is_split, const Allocate& allocate, Index rotated_cols = 0);
  Tree(Index rows, Index cols, Dtype dtype, bool is_split, const Device& device, Index rotated_cols = 0);
  // Without a frame. One with a frame is smaller, or larger by the frame alone.
  static std::size_t bytes_for(Index rows, Index cols, Dtype dtype, bool is_split);

  static constexpr std::array<const char*, 7> array_names = {"leaves",     "point_rows",   "boxes", "lowest_rows",
                                                             "split_axes", "split_values", "frame"};
  // Those that it has.
  std::vector<Matrix> arrays() const;

  bool is_split() const { return !bounds.empty(); }
  bool is_rotated() const { return !rotation.empty(); }
  const Device& device() const { return leaves.device(); }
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

  // A copy, or these very arrays if both places are the CPU.
  Tree on(const Device& where) const;

  Index rows;
  Index cols;
  Index box_cols;
  Index leaf_count;
  Index first_leaf = 1;

  Matrix leaves;       // [leaf][col][32]
  Matrix point_rows;   // [leaf][32], int32
  Matrix bounds;       // [node][low, high][box column][32]
  Matrix lowest_rows;  // [node][32], int32: of the points in each box, to prune among equal distances.
  // [leaf]: the split that separates a leaf from the one before it. They only guide the order of queries.
  Matrix split_axes;  // int32
  Matrix split_values;
  Matrix rotation;  // If it has one, the boxes and splits are of turned points.
};

// A buffer tree's chunks as boxes, 32 to a group, laid out as a Tree's nodes are. They stay on the host.
struct TopTree {
  Index chunks = 0;
  Matrix bounds;
  Matrix lowest_rows;
};

}  // namespace tandem
