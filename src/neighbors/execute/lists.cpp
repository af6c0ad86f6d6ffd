#include "neighbors/execute/lists.h"

#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "core/random.h"
#include "core/threads.h"
#include "distributed/collectives.h"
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

// A lower bound on the mean count of all queries, whatever their distribution. If j of the sample reach some count, by
// Chernoff's bound fewer than j - sqrt(2 * 25 j) would be expected to only once in e^25 times.
double least_mean(std::vector<Index> sample) {
  std::ranges::sort(sample, std::greater());
  double sum = 0;
  for (std::size_t j = 1; j <= sample.size(); ++j) {
    const auto step = static_cast<double>(sample[j - 1] - (j < sample.size() ? sample[j] : 0));
    const auto reached = static_cast<double>(j);
    sum += step * std::max(0.0, reached - std::sqrt(50 * reached));
  }
  return sum / static_cast<double>(sample.size());
}

std::vector<Index> sampled_counts(const RadiusRequest& request, Index size, Random& random) {
  const RowSource& queries = request.queries;
  std::vector<Index> rows(size);
  for (Index& row : rows) row = random.below(queries.rows());
  std::ranges::sort(rows);
  const Matrix sample(size, queries.cols(), queries.dtype());
  for (Index i = 0; i < size; ++i) sample.copy_from(queries.read(rows[i], rows[i] + 1), {.at = i});

  SearchOptions options;
  if (const ProgressCallback& progress = request.options.progress) {
    options.progress = [&](const Progress& now) { return progress({"sampling", now.done, now.total}); };
  }
  std::vector<Index> counts = run_count({{request.index, MatrixSource(sample), options}, request.radius});
  if (request.options.exclude_own_row) {
    for (Index& count : counts) count = std::max<Index>(0, count - 1);
  }
  return counts;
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

void refuse_lists_beyond(const RadiusRequest& request, std::size_t room, std::string_view store) {
  const Index queries = request.queries.rows();
  const auto bytes_per_mean = static_cast<double>(queries * (size_of(request.queries.dtype()) + sizeof(Index)));
  const auto is_too_large = [&](double mean) { return mean * bytes_per_mean > static_cast<double>(room); };

  Random random(0);
  bool is_in_doubt = is_too_large(static_cast<double>(request.index.rows));
  for (Index size = 256;; size *= 16) {
    is_in_doubt = is_in_doubt && 8 * size <= queries;
    if (!is_true_anywhere(request.index.cluster(), is_in_doubt)) return;
    const std::vector<Index> counts = sampled_counts(request, is_in_doubt ? size : 0, random);
    if (!is_in_doubt) continue;
    const double mean = static_cast<double>(std::reduce(counts.begin(), counts.end())) / static_cast<double>(size);
    if (is_too_large(least_mean(counts))) {
      fail<MemoryError>(
          "not enough {} for the rows within {:g}: about {:.0f} for each of {} queries need {:.0f} GiB, and "
          "there is room for {}; use a smaller radius or fewer queries at a time, or count them",
          store, request.radius, mean, queries, std::ceil(mean * bytes_per_mean / (1 << 30)), describe_bytes(room));
    }
    is_in_doubt = is_too_large(mean);
  }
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
