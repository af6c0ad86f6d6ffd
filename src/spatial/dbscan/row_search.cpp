#include "spatial/dbscan/row_search.h"

#include <numeric>

#include "core/threads.h"
#include "distributed/collectives.h"
#include "neighbors/execute/buffers.h"

namespace tandem {

RowSearch::RowSearch(const IndexState& index, double radius, const ProgressCallback& progress)
    : index_(index), radius_(radius), progress_(progress), points_(held(), RowRole::queries) {}

RowList RowSearch::all_rows() const {
  RowList all(rows());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void RowSearch::ask(const Question& question, const RowList& some, const TakeAnswer& take) const {
  // A slice of queries is small beside the arrays that all rows have, even if it goes to several ranks.
  const auto each = static_cast<Index>(3 * points_.cols() * size_of(points_.dtype()) + 32 * question.width) *
                    std::min(cluster().size(), 4);
  const Index slice_rows = std::max<Index>(1, std::max<Index>(12 * rows(), 4 << 20) / each);
  auto next = some.begin();
  do {
    const Index first = next == some.end() ? rows() : *next;
    const auto end = std::lower_bound(next, some.end(), first + slice_rows);
    RowList numbers(next, end);
    for (std::int32_t& number : numbers) number -= static_cast<std::int32_t>(first);
    const Index last = numbers.empty() ? first : first + numbers.back() + 1;
    const MatrixSource queries(numbered_rows(points_.read(first, last), numbers));

    ProgressCallback of_slice;
    if (progress_) of_slice = [&](const Progress& now) { return progress_({now.phase, first + now.done, rows()}); };
    const Destination found{allocate_answers(question, queries.rows(), points_.dtype(), Device())};
    run_answer({{index_, queries, question, radius_, of_slice}, found});
    parallel_blocks(queries.rows(), rows_per_task(question.width), [&](Index begin, Index stop) {
      for (Index i = begin; i < stop; ++i) take(next[i], host_data<Index>(found.whole.indices) + i * question.width);
    });
    next = end;
  } while (is_true_anywhere(cluster(), next != some.end()));
}

}  // namespace tandem
