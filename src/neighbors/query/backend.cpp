#include "neighbors/query/backend.h"

#include "tandem/matrix/operations.h"

namespace tandem {

SearchBlock SearchBlock::part(Index begin, Index end) const {
  SearchBlock some = *this;
  for (Matrix* rows : {&some.queries, &some.found.indices, &some.found.distances, &some.limits, &some.numbers}) {
    if (!rows->empty()) *rows = rows->slice(begin, end);
  }
  if (numbers.empty() && first_own_row >= 0) some.first_own_row += begin;
  if (on_progress) some.on_progress = [whole = on_progress, begin](Index done) { whole(begin + done); };
  return some;
}

void build_tree(const Matrix& points, const Tree& tree, const std::function<void(Index)>& on_progress) {
  for (const Matrix& with_gaps : {tree.bounds, tree.lowest_rows, tree.split_axes, tree.split_values})
    fill(with_gaps, 0);
  search_backend(tree.device()).build(points, tree, on_progress);
}

}  // namespace tandem
