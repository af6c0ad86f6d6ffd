#include "neighbors/execute/executor.h"

#include <ranges>

#include "core/progress.h"
#include "core/threads.h"
#include "matrix/matrix.h"

namespace tandem {

Neighbors allocate_neighbors(Index queries, Index k, Dtype dtype, const Device& device) {
  return allocate_answers({.width = k}, queries, dtype, device);
}

QueryOrigin QueryOrigin::part(Index begin, Index end, bool needs_own_rows) const {
  QueryOrigin some{.limits = limits.empty() ? limits : limits.slice(begin, end), .keeps_keys = keeps_keys};
  if (!own_rows.empty()) {
    some.own_rows = own_rows.slice(begin, end);
  } else if (needs_own_rows) {
    some.own_rows = Matrix(end - begin, 1, Dtype::int32);
    std::ranges::copy(std::views::iota(begin, end), host_data<std::int32_t>(some.own_rows));
  }
  return some;
}

void QueryOrigin::find_own_rows(Index first, std::span<const std::int32_t> numbers, const Matrix& out) const {
  const auto* const given = host_data<std::int32_t>(own_rows);
  std::ranges::transform(numbers, host_data<std::int32_t>(out), [&](Index number) {
    return given != nullptr ? given[first + number] : static_cast<std::int32_t>(first + number);
  });
}

BytesBefore bytes_of_queries(const AnswerRequest& request) {
  const Dtype dtype = request.index.dtype();
  const auto each = static_cast<Index>(request.index.stored_cols() * size_of(dtype) + sizeof(Index) +
                                       bytes_per_answer(request.question, dtype));
  return [each](Index query) { return query * each; };
}

BytesBefore bytes_of_queries(const ListRequest& request) {
  const auto real = static_cast<Index>(size_of(request.index.dtype()));
  constexpr Index row = sizeof(Index);
  return [&request, real](Index query) {
    return query * (request.index.stored_cols() * real + row) + request.start(query) * (real + row);
  };
}

Index end_of_block(const BytesBefore& bytes_before, Index begin, Index last, Index bytes) {
  const Index most = bytes_before(begin) + bytes;
  const auto ends = std::views::iota(std::min(begin + 1, last), last);
  return *std::ranges::partition_point(ends, [&](Index end) { return bytes_before(end) < most; });
}

SearchBlock SearchRequest::bare_block() const {
  return {.metric = index.metric,
          .limit = limit(),
          .first_own_row = skips_rows() ? 0 : -1,
          .is_filtered = question.narrows() && index.is_filtered(),
          .collector = question.collector,
          .skip = question.skip,
          .edges = question.edges.empty() ? question.edges : moved_to(question.edges, index.device),
          .enough = question.enough};
}

void SearchRequest::convert_keys(const Matrix& keys) const {
  const bool are_distances = index.embedding.is_plain() && index.metric.norm != Norm::squared_l2;
  if (!origin.keeps_keys && !are_distances && !keys.empty()) index.embedding.convert_keys_to_distances(keys, radius);
}

void SearchRequest::report_done(Index done) const {
  notify_progress(progress,
                  question.is_reduced() && question.collector != Collector::label_range ? "counting" : "searching",
                  done, queries.rows());
}

Answers AnswerRequest::room_for_sink(Index count) const {
  if (destination.sink == nullptr) return {};
  return allocate_answers(question, count, queries.dtype(), destination.stays_on_device ? index.device : Device());
}

Answers AnswerRequest::result_rows(const Answers& for_sink, Index begin, Index end) const {
  return destination.sink != nullptr ? slice(for_sink, 0, end - begin) : slice(destination.whole, begin, end);
}

void AnswerRequest::deliver(const Answers& found, Index first_query) const {
  if (destination.sink == nullptr) return;
  index.require_unchanged();
  destination.sink(first_query, found);
}

Matrix ListRequest::starts_from(Index begin, Index end) const {
  if (start(begin) == 0) return starts.slice(begin, end + 1);
  Matrix some = starts.create(end + 1 - begin);
  parallel_blocks(some.rows(), rows_per_task(1), [&, base = start(begin)](Index first, Index last) {
    const Index* const from = host_data<Index>(starts) + begin;
    std::transform(from + first, from + last, host_data<Index>(some) + first, [&](Index at) { return at - base; });
  });
  return some;
}

Neighbors ListRequest::room_for(Index begin, Index end) const {
  if (!take) return slice(whole, start(begin), start(end));
  return allocate_neighbors(start(end) - start(begin), 1, index.dtype(), Device());
}

void ListRequest::deliver(const Neighbors& found, Index begin, Index end) const {
  if (!take || begin == end) return;
  index.require_unchanged();
  take(begin, {starts_from(begin, end).to_vector<Index>(), found});
}

}  // namespace tandem
