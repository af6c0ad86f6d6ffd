#include "neighbors/execute/executor.h"

#include <ranges>

#include "matrix/matrix.h"

namespace tandem {

Neighbors allocate_neighbors(Index queries, Index k, Dtype dtype, const Device& device) {
  return {Matrix(queries, k, Dtype::int64, device, "the neighbours' rows"),
          Matrix(queries, k, dtype, device, "the neighbours' distances")};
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

BytesBefore bytes_of_queries(const IndexState& index, Index k) {
  const auto each = static_cast<Index>((index.stored_cols() + k) * size_of(index.dtype()) + (k + 1) * sizeof(Index));
  return [each](Index query) { return query * each; };
}

Index end_of_block(const BytesBefore& bytes_before, Index begin, Index last, Index bytes) {
  const Index most = bytes_before(begin) + bytes;
  const auto ends = std::views::iota(std::min(begin + 1, last), last);
  return *std::ranges::partition_point(ends, [&](Index end) { return bytes_before(end) < most; });
}

Neighbors NearestRequest::room_for_sink(Index count) const {
  if (destination.sink == nullptr) return {};
  return allocate_neighbors(count, k, queries.dtype(), destination.stays_on_device ? index.device : Device());
}

Neighbors NearestRequest::result_rows(const Neighbors& for_sink, Index begin, Index end) const {
  return destination.sink != nullptr ? slice(for_sink, 0, end - begin) : slice(destination.whole, begin, end);
}

void NearestRequest::deliver(const Neighbors& found, Index first_query) const {
  if (destination.sink == nullptr) return;
  index.require_unchanged();
  destination.sink(first_query, found);
}

}  // namespace tandem
