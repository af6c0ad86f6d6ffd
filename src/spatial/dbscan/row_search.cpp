#include "spatial/dbscan/row_search.h"

#include <numeric>

#include "core/threads.h"
#include "distributed/collectives.h"
#include "neighbors/execute/buffers.h"

namespace tandem {

RowList RowSearch::all_rows() const {
  RowList all(rows());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void RowSearch::ask(const Question& question, const RowList& some, const TakeAnswer& take) const {
  const IndexState& index = asked.index;
  // A slice of queries is small beside the arrays that all rows have. Ranks have their queries in memory already, and
  // would exchange the question's values again for each slice.
  const auto each = static_cast<Index>(3 * index.stored_cols() * size_of(index.dtype()) + 32 * question.width);
  const Index slice_rows = std::max<Index>(1, index.shard ? rows() : std::max<Index>(12 * rows(), 4 << 20) / each);
  auto next = some.begin();
  do {
    const Index first = next == some.end() ? rows() : *next;
    const auto end = std::lower_bound(next, some.end(), first + slice_rows);
    RowList numbers(next, end);
    for (std::int32_t& number : numbers) number -= static_cast<std::int32_t>(first);
    const Index last = numbers.empty() ? first : first + numbers.back() + 1;
    const MatrixSource queries(numbered_rows(on_host(asked.points.read(first, last)), numbers));

    ProgressCallback of_slice;
    if (progress) of_slice = [&](const Progress& now) { return progress({now.phase, first + now.done, rows()}); };
    const Destination found{allocate_answers(question, queries.rows(), index.dtype(), Device())};
    run_answer({{index, queries, question, radius, of_slice}, found});
    parallel_blocks(queries.rows(), rows_per_task(question.width), [&](Index begin, Index stop) {
      for (Index i = begin; i < stop; ++i) take(next[i], host_data<Index>(found.whole.indices) + i * question.width);
    });
    next = end;
  } while (is_true_anywhere(cluster(), next != some.end()));
}

}  // namespace tandem
