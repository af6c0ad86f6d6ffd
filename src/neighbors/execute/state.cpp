#include "neighbors/execute/state.h"

#include "core/dispatch.h"
#include "core/mapped_file.h"
#include "core/threads.h"
#include "matrix/matrix.h"

namespace tandem {

void IndexState::require_unchanged() const {
  const auto is_on_host = [](const Tree& tree) { return !tree.leaves.empty() && tree.device().is_cpu(); };
  if (const auto tree = std::ranges::find_if(trees, is_on_host); tree != trees.end()) {
    require_unchanged_at(host_bytes(tree->leaves));
  }
  for (const auto& replica : replicas) replica->require_unchanged();
}

bool IndexState::is_filtered() const {
  if (!is_buffered()) return options.algorithm == NeighborAlgorithm::brute && trees[0].is_split();
  const Index cols = stored_cols();
  return rows > 0 && metric.is_euclidean() && cols >= fewest_filtered_chunk_cols && cols <= most_filtered_cols;
}

std::size_t IndexState::room_for_queries(std::size_t available) const {
  if (!is_filtered() || device.is_cpu()) return available;
  const std::size_t packed = packed_bytes(largest_tree().rows, stored_cols(), dtype());
  return packed < available ? (available - packed) / 4 : available;
}

StoredRows::StoredRows(const IndexState& index, RowRole role) : index_(index), role_(role), places_(index.rows) {
  Index first = 0;
  for (const Tree& tree : index_.trees) {
    leaves_.push_back(on_host(tree.leaves));
    first_places_.push_back(first);
    const Matrix point_rows = on_host(tree.point_rows);
    parallel_blocks(tree.rows, rows_per_task(1), [&](Index begin, Index end) {
      for (Index place = begin; place < end; ++place) {
        places_[host_data<std::int32_t>(point_rows)[place]] = first + place;
      }
    });
    first += tree.rows;
  }
}

Matrix StoredRows::read(Index begin, Index end) const {
  if (begin < 0 || begin > end || end > rows()) {
    fail<ShapeError>("there are no rows {}:{} in an index of {}", begin, end, rows());
  }
  Matrix points(end - begin, cols(), dtype());
  with_real_type(dtype(), [&]<class T>() {
    parallel_blocks(end - begin, rows_per_task(cols()), [&, cols = cols()](Index first, Index last) {
      for (Index row = first; row < last; ++row) {
        const Index tree = std::ranges::upper_bound(first_places_, places_[begin + row]) - first_places_.begin() - 1;
        const Index place = places_[begin + row] - first_places_[tree];
        const T* from = host_data<T>(leaves_[tree]) + place / tree_width * cols * tree_width + place % tree_width;
        for (Index col = 0; col < cols; ++col) host_data<T>(points)[row * cols + col] = from[col * tree_width];
      }
    });
  });
  index_.require_unchanged();
  if (role_ == RowRole::queries) index_.embedding.convert_points_to_queries(points);
  return points;
}

}  // namespace tandem
