#include "neighbors/execute/lists.h"

#include <numeric>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

[[noreturn]] void fail_to_match() { fail<DataError>("the counts are not those of these queries and this radius"); }

template <class T>
void sort_each(const NeighborLists& lists) {
  auto* rows = host_data<Index>(lists.found.indices);
  T* keys = host_data<T>(lists.found.distances);
  parallel_blocks(std::ssize(lists.starts) - 1, 64, [&](Index begin, Index end) {
    std::vector<std::pair<T, Index>> entries;
    for (Index query = begin; query < end; ++query) {
      entries.clear();
      for (Index at = lists.starts[query]; at < lists.starts[query + 1]; ++at) entries.emplace_back(keys[at], rows[at]);
      std::ranges::sort(entries);
      for (Index at = lists.starts[query]; const auto& entry : entries) {
        keys[at] = entry.first;
        rows[at++] = entry.second;
      }
    }
  });
}

}  // namespace

std::vector<Index> starts_of_lists(std::span<const Index> counts) {
  std::vector<Index> starts(counts.size() + 1);
  std::inclusive_scan(counts.begin(), counts.end(), starts.begin() + 1);
  if (!std::ranges::is_sorted(starts)) fail<DataError>("a count of neighbours is negative");
  return starts;
}

NeighborLists allocate_lists(std::span<const Index> counts, Dtype dtype) {
  std::vector<Index> starts = starts_of_lists(counts);
  const Neighbors found = allocate_neighbors(starts.back(), 1, dtype, Device());
  return {std::move(starts), found};
}

NeighborLists collect_lists(const RadiusRequest& request, std::span<const Index> counts) {
  NeighborLists all = allocate_lists(counts, request.queries.dtype());
  request.index.executor->list(request, counts, [&](Index first_query, const NeighborLists& some) {
    all.found.indices.copy_from(some.found.indices, {.at = all.starts[first_query]});
    all.found.distances.copy_from(some.found.distances, {.at = all.starts[first_query]});
  });
  return all;
}

BytesBefore bytes_of_lists(const IndexState& index, std::span<const Index> counts) {
  const auto entry = static_cast<Index>(size_of(index.dtype()) + sizeof(Index));
  return [entry, bare = bytes_of_queries(index, 0), starts = starts_of_lists(counts)](Index query) {
    return bare(query) + starts[query] * entry;
  };
}

void ListFiller::append(const NeighborLists& part, Index first, std::span<const std::int32_t> numbers) {
  with_real_type(part.found.distances.dtype(), [&]<class T>() {
    parallel_blocks(std::ssize(numbers), 256, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Index from = part.starts[first + i];
        const Index count = part.starts[first + i + 1] - from;
        const Index at = std::exchange(next_[numbers[i]], next_[numbers[i]] + count);
        if (at + count > lists_.starts[numbers[i] + 1]) fail_to_match();
        std::copy_n(host_data<Index>(part.found.indices) + from, count, host_data<Index>(lists_.found.indices) + at);
        std::copy_n(host_data<T>(part.found.distances) + from, count, host_data<T>(lists_.found.distances) + at);
      }
    });
  });
}

void ListFiller::finish() const {
  if (!std::ranges::equal(next_, std::span(lists_.starts).subspan(1))) fail_to_match();
  with_real_type(lists_.found.distances.dtype(), [&]<class T>() { sort_each<T>(lists_); });
}

}  // namespace tandem
