#include "neighbors/tree/tree.h"

#include <cmath>

#include "tandem/matrix/operations.h"

namespace tandem {

Tree::Tree(Index rows, Index cols, Dtype dtype, bool is_split, const Allocate& allocate, Index rotated_cols)
    : rows(rows), cols(cols), box_cols(rotated_cols > 0 ? rotated_cols : cols), leaf_count(ceil_div(rows, tree_width)) {
  leaves = allocate(0, leaf_count, cols * tree_width, dtype);
  point_rows = allocate(1, leaf_count, tree_width, Dtype::int32);
  if (!is_split || rows == 0) return;

  for (Index capacity = tree_width; capacity < leaf_count; capacity *= tree_width) first_leaf += capacity;
  const Index nodes = (first_leaf - 1) / tree_width + ceil_div(leaf_count, tree_width);
  bounds = allocate(2, nodes, 2 * box_cols * tree_width, dtype);
  lowest_rows = allocate(3, nodes, tree_width, Dtype::int32);
  split_axes = allocate(4, leaf_count, 1, Dtype::int32);
  split_values = allocate(5, leaf_count, 1, dtype);
  if (rotated_cols > 0) rotation = allocate(6, 1 + cols, rotation_pitch(cols), dtype);
}

Tree::Tree(Index rows, Index cols, Dtype dtype, bool is_split, const Device& device, Index rotated_cols)
    : Tree(
          rows, cols, dtype, is_split,
          [&](std::size_t, Index count, Index width, Dtype type) {
            return Matrix(count, width, type, device, "the search index");
          },
          rotated_cols) {}

std::size_t Tree::bytes_for(Index rows, Index cols, Dtype dtype, bool is_split) {
  std::size_t bytes = 0;
  const Tree measured(rows, cols, dtype, is_split, [&](std::size_t, Index count, Index width, Dtype type) {
    bytes += count * width * size_of(type);
    return Matrix();
  });
  return bytes;
}

std::vector<Matrix> Tree::arrays() const {
  if (!is_split()) return {leaves, point_rows};
  std::vector<Matrix> held = {leaves, point_rows, bounds, lowest_rows, split_axes, split_values};
  if (is_rotated()) held.push_back(rotation);
  return held;
}

Tree Tree::on(const Device& where) const {
  if (where.is_cpu() && device().is_cpu()) return *this;
  const std::vector<Matrix> held = arrays();
  const auto copy = [&](std::size_t array, Index, Index, Dtype) { return held[array].to(where); };
  return {rows, cols, leaves.dtype(), is_split(), copy, is_rotated() ? box_cols : 0};
}

TopTree::TopTree(Index chunks, Index cols, Dtype dtype)
    : chunks(chunks),
      bounds(ceil_div(chunks, tree_width), 2 * cols * tree_width, dtype),
      lowest_rows(bounds.rows(), tree_width, Dtype::int32) {
  fill(bounds, HUGE_VAL);
  fill(lowest_rows, -1);
}

}  // namespace tandem
