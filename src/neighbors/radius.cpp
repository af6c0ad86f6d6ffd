#include "neighbors/radius.h"

#include <numeric>

#include "core/dispatch.h"
#include "core/parallel.h"
#include "device/profiled.h"
#include "device/state.h"
#include "matrix/access.h"
#include "neighbors/buffer_tree.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Takes blocks of queries, in batches, to every tree that their radius reaches.
class RadiusSearch {
 public:
  RadiusSearch(const IndexState& index, double radius, const SearchOptions& options)
      : index_(index), device_(index.device), limit_(index.space.key_limit(radius)), options_(options), window_(index) {
    // Half of what is left is for a batch of queries, and half for its lists.
    const std::size_t room =
        std::min({available_memory(device_) / 2, device_.largest_allocation(), std::size_t{256} << 20});
    const std::size_t real = size_of(index.space.dtype());
    batch_ = std::max<Index>(1, static_cast<Index>(room / (index.space.cols() * real + 12 + work_bytes_per_query)));
    most_listed_ = static_cast<Index>(room / (real + sizeof(Index)));
  }

  Index block_size() const { return index_.is_buffered() ? Index{1} << 21 : device_.is_cpu() ? 1 << 14 : 1 << 20; }

  void count(const Matrix& queries, Index first_query, Index* counts) {
    for_each_batch(queries, first_query,
                   [&](const Tree& tree, const SearchBlock& block, std::span<const std::int32_t> numbers) {
                     const std::vector<Index> found = count_in(tree, block);
                     for (std::size_t i = 0; i < numbers.size(); ++i) counts[numbers[i]] += found[i];
                   });
  }

  void list(const Matrix& queries, Index first_query, const NeighborLists& lists) {
    std::vector<Index> next(lists.starts.begin(), lists.starts.end() - 1);
    for_each_batch(
        queries, first_query, [&](const Tree& tree, const SearchBlock& block, std::span<const std::int32_t> numbers) {
          const std::vector<Index> counts = count_in(tree, block);
          for (Index begin = 0, end = 0; begin < std::ssize(counts); begin = end) {
            Index listed = counts[end++];
            for (; end < std::ssize(counts) && listed + counts[end] <= most_listed_; ++end) listed += counts[end];
            if (listed == 0) continue;
            const NeighborLists part = list_in(tree, block, begin, std::span(counts).subspan(begin, end - begin));
            append(part, numbers.subspan(begin, end - begin), lists, next);
          }
        });
    if (!std::ranges::equal(next, std::span(lists.starts).subspan(1))) fail_to_match();
    with_real_type(queries.dtype(), [&]<class T>() { sort_each<T>(lists); });
    index_.space.turn_keys_into_distances(lists.found.distances);
  }

 private:
  [[noreturn]] static void fail_to_match() {
    fail<DataError>("the counts are not those of these queries and this radius");
  }

  Buffers file_in_reach(const Matrix& queries) const {
    const Neighbors reach = allocate_neighbors(queries.rows(), 1, queries.dtype(), Device());
    fill(reach.indices, -1);
    fill(reach.distances, limit_);
    return file_by_reach(index_, queries, reach, {});
  }

  template <class Visit>
  void for_each_batch(const Matrix& given, Index first_query, const Visit& visit) {
    const Matrix queries = on_host(given);
    const Buffers filed = index_.is_buffered() ? file_in_reach(queries) : file_all(queries.rows());
    const auto& buffers = filed.waiting;
    for (std::size_t chunk = 0; chunk < buffers.size(); ++chunk) {
      if (buffers[chunk].empty()) continue;
      const Tree tree = window_.open(chunk);
      for (Index begin = 0; begin < std::ssize(buffers[chunk]); begin += batch_) {
        const auto numbers = buffers[chunk].subspan(begin, std::min(batch_, std::ssize(buffers[chunk]) - begin));
        const Matrix batch(std::ssize(numbers), queries.cols(), queries.dtype());
        gather_numbered(queries, numbers, batch);
        const Index first = numbers.data() - host_data<std::int32_t>(filed.numbers);
        visit(tree,
              SearchBlock{.queries = there(batch),
                          .ruler = index_.ruler,
                          .limit = limit_,
                          .first_own_row = options_.exclude_own_row ? first_query : -1,
                          .numbers = there(filed.numbers.slice(first, first + batch.rows()))},
              numbers);
      }
    }
  }

  Matrix there(const Matrix& matrix) const { return device_.is_cpu() ? matrix : matrix.to(device_); }

  std::vector<Index> count_in(const Tree& tree, const SearchBlock& block) const {
    const Profiled profiled("count_within", block.queries.dtype(), device_,
                            tree.leaves.bytes() + block.queries.bytes());
    const Matrix counts(block.queries.rows(), 1, Dtype::int64, device_, "the counts of neighbours");
    search_backend(device_).find_within(tree, block, counts, device_);
    return counts.to_vector<Index>();
  }

  NeighborLists list_in(const Tree& tree, SearchBlock block, Index begin, std::span<const Index> counts) const {
    NeighborLists lists = allocate_lists(counts, block.queries.dtype());
    const Profiled profiled("list_within", block.queries.dtype(), device_,
                            tree.leaves.bytes() + lists.found.indices.bytes());
    block.queries = block.queries.slice(begin, begin + std::ssize(counts));
    block.numbers = block.numbers.slice(begin, begin + std::ssize(counts));
    block.found =
        device_.is_cpu() ? lists.found : allocate_neighbors(lists.starts.back(), 1, block.queries.dtype(), device_);
    search_backend(device_).find_within(
        tree, block, there(Matrix::borrow(lists.starts.data(), std::ssize(counts), 1, Dtype::int64)), device_);
    if (!device_.is_cpu()) {
      lists.found.indices.copy_from(block.found.indices);
      lists.found.distances.copy_from(block.found.distances);
    }
    return lists;
  }

  static void append(const NeighborLists& part, std::span<const std::int32_t> numbers, const NeighborLists& lists,
                     std::vector<Index>& next) {
    with_real_type(part.found.distances.dtype(), [&]<class T>() {
      parallel_blocks(std::ssize(numbers), 256, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
          const Index count = part.starts[i + 1] - part.starts[i];
          const Index at = std::exchange(next[numbers[i]], next[numbers[i]] + count);
          if (at + count > lists.starts[numbers[i] + 1]) fail_to_match();
          std::copy_n(host_data<Index>(part.found.indices) + part.starts[i], count,
                      host_data<Index>(lists.found.indices) + at);
          std::copy_n(host_data<T>(part.found.distances) + part.starts[i], count,
                      host_data<T>(lists.found.distances) + at);
        }
      });
    });
  }

  template <class T>
  static void sort_each(const NeighborLists& lists) {
    auto* rows = host_data<Index>(lists.found.indices);
    T* keys = host_data<T>(lists.found.distances);
    parallel_blocks(std::ssize(lists.starts) - 1, 64, [&](Index begin, Index end) {
      std::vector<std::pair<T, std::int32_t>> entries;
      for (Index query = begin; query < end; ++query) {
        entries.clear();
        for (Index at = lists.starts[query]; at < lists.starts[query + 1]; ++at) {
          entries.emplace_back(keys[at], rows[at]);
        }
        std::ranges::sort(entries);
        for (Index at = lists.starts[query]; const auto& entry : entries) {
          keys[at] = entry.first;
          rows[at++] = entry.second;
        }
      }
    });
  }

  const IndexState& index_;
  const Device& device_;
  double limit_;
  const SearchOptions& options_;
  ChunkWindow window_;
  Index batch_;
  Index most_listed_;
};

}  // namespace

NeighborLists allocate_lists(std::span<const Index> counts, Dtype dtype) {
  std::vector<Index> starts(counts.size() + 1);
  std::inclusive_scan(counts.begin(), counts.end(), starts.begin() + 1);
  if (!std::ranges::is_sorted(starts)) fail<DataError>("a count of neighbours is negative");
  const Neighbors found = allocate_neighbors(starts.back(), 1, dtype, Device());
  return {std::move(starts), found};
}

std::vector<Index> count_in_radius(const IndexState& index, const RowSource& queries, double radius,
                                   const SearchOptions& options) {
  RadiusSearch search(index, radius, options);
  std::vector<Index> counts(queries.rows());
  for (Index begin = 0; begin < queries.rows(); begin += search.block_size()) {
    const Index end = std::min(queries.rows(), begin + search.block_size());
    search.count(queries.read(begin, end), begin, &counts[begin]);
    report(options.progress, "counting", end, queries.rows());
  }
  return counts;
}

void list_in_radius(const IndexState& index, const RowSource& queries, double radius, const std::vector<Index>& counts,
                    const std::function<void(Index, const NeighborLists&)>& take, const SearchOptions& options) {
  constexpr Index enough_listed = Index{1} << 24;
  RadiusSearch search(index, radius, options);
  for (Index begin = 0, end = 0; begin < queries.rows(); begin = end) {
    const Index last = std::min(queries.rows(), begin + search.block_size());
    for (Index listed = 0; end < last && listed < enough_listed; ++end) listed += counts[end];
    const NeighborLists lists = allocate_lists(std::span(counts).subspan(begin, end - begin), queries.dtype());
    search.list(queries.read(begin, end), begin, lists);
    take(begin, lists);
    report(options.progress, "searching", end, queries.rows());
  }
}

}  // namespace tandem
