#include "neighbors/radius.h"

#include "device/profiled.h"
#include "device/state.h"
#include "matrix/access.h"
#include "neighbors/buffer_tree.h"
#include "neighbors/on_devices.h"
#include "neighbors/on_ranks.h"

namespace tandem {
namespace {

// Takes blocks of queries, in batches, to every tree that their radius reaches.
class RadiusSearch {
 public:
  explicit RadiusSearch(const Within& within)
      : within_(within),
        index_(within.index),
        device_(index_.device),
        limit_(index_.space.key_limit(within.radius)),
        window_(index_) {
    // Half of what is left is for a batch of queries, and half for its lists.
    const std::size_t room =
        std::min({available_memory(device_) / 2, device_.largest_allocation(), std::size_t{256} << 20});
    const std::size_t real = size_of(index_.space.dtype());
    batch_ = std::max<Index>(
        1, static_cast<Index>(room / (index_.space.cols() * real + 12 + work_bytes_per_query(index_.trees[0]))));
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
    ListFiller filler(lists);
    for_each_batch(
        queries, first_query, [&](const Tree& tree, const SearchBlock& block, std::span<const std::int32_t> numbers) {
          const std::vector<Index> counts = count_in(tree, block);
          for (Index begin = 0, end = 0; begin < std::ssize(counts); begin = end) {
            Index listed = counts[end++];
            for (; end < std::ssize(counts) && listed + counts[end] <= most_listed_; ++end) listed += counts[end];
            if (listed == 0) continue;
            const NeighborLists part = list_in(tree, block, begin, std::span(counts).subspan(begin, end - begin));
            filler.append(part, 0, numbers.subspan(begin, end - begin));
          }
        });
    filler.finish();
    if (!within_.origin.keeps_keys) index_.space.turn_keys_into_distances(lists.found.distances);
  }

 private:
  template <class Visit>
  void for_each_batch(const Matrix& given, Index first_query, const Visit& visit) {
    const Matrix queries = on_host(given);
    const Buffers filed =
        index_.is_buffered() ? file_within(index_.top, index_.space, queries, limit_) : file_all(queries.rows());
    const auto& buffers = filed.waiting;
    for (std::size_t chunk = 0; chunk < buffers.size(); ++chunk) {
      if (buffers[chunk].empty()) continue;
      const Tree tree = window_.open(chunk);
      for (Index begin = 0; begin < std::ssize(buffers[chunk]); begin += batch_) {
        const auto numbers = buffers[chunk].subspan(begin, std::min(batch_, std::ssize(buffers[chunk]) - begin));
        const Matrix batch(std::ssize(numbers), queries.cols(), queries.dtype());
        gather_numbered(queries, numbers, batch);
        const Matrix own_rows(batch.rows(), 1, Dtype::int32);
        within_.origin.find_own_rows(first_query, numbers, own_rows);
        visit(tree,
              SearchBlock{.queries = there(batch),
                          .ruler = index_.ruler,
                          .limit = limit_,
                          .first_own_row = within_.options.exclude_own_row ? 0 : -1,
                          .numbers = there(own_rows)},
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

  const Within& within_;
  const IndexState& index_;
  const Device& device_;
  double limit_;
  ChunkWindow window_;
  Index batch_;
  Index most_listed_;
};

}  // namespace

std::vector<Index> count_in_radius(const Within& within) {
  if (within.index.share) return count_on_ranks(within);
  if (!within.index.replicas.empty()) return count_on_devices(within);
  const RowSource& queries = within.queries;
  RadiusSearch search(within);
  std::vector<Index> counts(queries.rows());
  for (Index begin = 0; begin < queries.rows(); begin += search.block_size()) {
    const Index end = std::min(queries.rows(), begin + search.block_size());
    search.count(queries.read(begin, end), begin, &counts[begin]);
    report(within.options.progress, "counting", end, queries.rows());
  }
  return counts;
}

void list_in_radius(const Within& within, std::span<const Index> counts, const TakeLists& take) {
  if (within.index.share) return list_on_ranks(within, counts, take);
  if (!within.index.replicas.empty()) return list_on_devices(within, counts, take);
  constexpr Index enough_listed = Index{1} << 24;
  const RowSource& queries = within.queries;
  RadiusSearch search(within);
  for (Index begin = 0, end = 0; begin < queries.rows(); begin = end) {
    const Index last = std::min(queries.rows(), begin + search.block_size());
    for (Index listed = 0; end < last && listed < enough_listed; ++end) listed += counts[end];
    const NeighborLists lists = allocate_lists(counts.subspan(begin, end - begin), queries.dtype());
    search.list(queries.read(begin, end), begin, lists);
    take(begin, lists);
    report(within.options.progress, "searching", end, queries.rows());
  }
}

NeighborLists all_in_radius(const Within& within, std::span<const Index> counts) {
  NeighborLists all = allocate_lists(counts, within.queries.dtype());
  list_in_radius(within, counts, [&](Index first_query, const NeighborLists& some) {
    all.found.indices.copy_from(some.found.indices, {.at = all.starts[first_query]});
    all.found.distances.copy_from(some.found.distances, {.at = all.starts[first_query]});
  });
  return all;
}

}  // namespace tandem
