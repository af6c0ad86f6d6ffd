#include "neighbors/query/question.h"

#include <numeric>

#include "core/threads.h"

namespace tandem {

Matrix PointValues::in_tree(const Tree& tree, Collector collector) const {
  const std::scoped_lock lock(mutex_);
  if (const auto kept = in_trees_.find(&tree); kept != in_trees_.end()) return kept->second;

  const bool are_labels = collector == Collector::label_range;
  const Matrix point_rows = on_host(tree.point_rows);
  const Matrix entries(are_labels ? entries_with_ranges(tree) : point_rows.size() + 1, 1, Dtype::int64);
  const std::span<Index> all = entries.values<Index>();
  parallel_blocks(point_rows.size(), rows_per_task(1), [&](Index begin, Index end) {
    const auto* const rows = host_data<std::int32_t>(point_rows);
    const auto* const values = host_data<Index>(by_row_);
    const Index absent = are_labels ? -1 : 0;
    for (Index place = begin; place < end; ++place) all[place] = place < tree.rows ? values[rows[place]] : absent;
  });
  if (are_labels) {
    fill_ranges(tree, entries);
  } else {
    all.back() = 0;
    std::exclusive_scan(all.begin(), all.end(), all.begin(), Index{0});
  }
  return in_trees_[&tree] = tree.device().is_cpu() ? entries : entries.to(tree.device());
}

}  // namespace tandem
