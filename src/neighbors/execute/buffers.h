#pragma once

// Files queries by the boxes of a top tree, whose chunks are a buffer tree's or the ranks' regions.

#include "matrix/access.h"
#include "neighbors/execute/state.h"

namespace tandem {

TopTree empty_top_tree(Index chunks, Index cols, Dtype dtype);

// `sides` has the columns' least values, and then their greatest.
template <class T>
void set_box(const TopTree& top, Index chunk, const std::vector<T>& sides, std::uint32_t lowest_row) {
  T* const lane = host_data<T>(top.bounds) + chunk / tree_width * top.bounds.cols() + chunk % tree_width;
  for (std::size_t side = 0; side < sides.size(); ++side) lane[side * tree_width] = sides[side];
  host_data<std::uint32_t>(top.lowest_rows)[chunk] = lowest_row;
}

struct QueryBuffers {
  std::vector<std::span<const std::int32_t>> waiting;  // For each chunk, the numbers of its queries, rising.
  Matrix numbers;                                      // What those lie in.
  Matrix masks;                                        // [query][chunk / 32]: a bit for each chunk that it waits for.
};

// Each query goes to the chunk with the nearest box.
QueryBuffers buffer_by_home(const TopTree& top, const MetricEmbedding& embedding, const Matrix& queries);
// Each query goes to every chunk that may hold a row before its entry of `worst`, but for those marked in `visited`,
// which may be empty.
QueryBuffers buffer_by_reach(const TopTree& top, const MetricEmbedding& embedding, const Matrix& queries,
                             const Neighbors& worst, const Matrix& visited);
// Each query goes to every chunk that may hold a key up to `limit`.
QueryBuffers buffer_within(const TopTree& top, const MetricEmbedding& embedding, const Matrix& queries, double limit);
// Every query goes to the only tree.
QueryBuffers buffer_all(Index queries);

// out[i] = values[numbers[i]], on the CPU.
void gather_numbered(const Matrix& values, std::span<const std::int32_t> numbers, const Matrix& out);

}  // namespace tandem
