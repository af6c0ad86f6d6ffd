#include "neighbors/execute/radius.h"

#include "device/profiled.h"
#include "device/state.h"
#include "matrix/access.h"
#include "neighbors/execute/out_of_core.h"
#include "neighbors/execute/ranks.h"
#include "neighbors/execute/several_devices.h"
#include "neighbors/query/launches.h"

namespace tandem {
namespace {

// Takes blocks of queries, in batches, to every tree that their radius reaches.
class RadiusSearch {
 public:
  RadiusSearch(const RadiusRequest& request, std::string_view phase)
      : request_(request),
        phase_(phase),
        index_(request.index),
        device_(index_.device),
        limit_(index_.embedding.key_limit(request.radius)),
        window_(index_) {
    // Half of what is left is for a batch of queries, and half for its lists.
    const std::size_t room =
        std::min({available_memory(device_) / 2, device_.largest_allocation(), std::size_t{256} << 20});
    const std::size_t real = size_of(index_.embedding.dtype());
    batch_ = std::max<Index>(
        1, static_cast<Index>(room / (index_.embedding.cols() * real + 12 + work_bytes_per_query(index_.trees[0]))));
    batch_ = index_.options.batch_queries.value_or(batch_);
    most_listed_ = static_cast<Index>(room / (real + sizeof(Index)));
  }

  Index block_size() const {
    if (!index_.is_buffered()) return device_.is_cpu() ? 1 << 14 : 1 << 20;
    return std::min<Index>(INT32_MAX, index_.options.buffer_queries.value_or(
                                          std::max<Index>(1 << 21, index_.options.batch_queries.value_or(1))));
  }

  // The entries in a block of lists. Sorting them cannot be cancelled, but a GPU needs many to be busy.
  Index enough_listed() const { return device_.is_cpu() ? 1 << 22 : 1 << 24; }

  void report_done(Index queries) const { report(request_.options.progress, phase_, queries, request_.queries.rows()); }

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
    if (!request_.origin.keeps_keys) index_.embedding.convert_keys_to_distances(lists.found.distances);
  }

 private:
  template <class Visit>
  void for_each_batch(const Matrix& given, Index first_query, const Visit& visit) {
    const Matrix queries = on_host(given);
    const QueryBuffers filled = index_.is_buffered() ? buffer_within(index_.top, index_.embedding, queries, limit_)
                                                     : buffer_all(queries.rows());
    const auto& buffers = filled.waiting;
    for (std::size_t chunk = 0; chunk < buffers.size(); ++chunk) {
      if (buffers[chunk].empty()) continue;
      const Tree tree = window_.open(chunk);
      for (Index begin = 0; begin < std::ssize(buffers[chunk]); begin += batch_) {
        const auto numbers = buffers[chunk].subspan(begin, std::min(batch_, std::ssize(buffers[chunk]) - begin));
        const Matrix batch(std::ssize(numbers), queries.cols(), queries.dtype());
        gather_numbered(queries, numbers, batch);
        const Matrix own_rows(batch.rows(), 1, Dtype::int32);
        request_.origin.find_own_rows(first_query, numbers, own_rows);
        SearchBlock block{.queries = there(batch),
                          .metric = index_.metric,
                          .limit = limit_,
                          .first_own_row = request_.options.exclude_own_row ? 0 : -1,
                          .numbers = there(own_rows)};
        // A query may have other chunks or passes to come, so none of the block counts as done.
        if (request_.options.progress) block.on_progress = [&](Index) { report_done(first_query); };
        visit(tree, block, numbers);
      }
    }
  }

  Matrix there(const Matrix& matrix) const { return device_.is_cpu() ? matrix : matrix.to(device_); }

  void find_within(const Tree& tree, const SearchBlock& block, const Neighbors& lists, const Matrix& offsets) {
    launches_.run(tree, block, [&](SearchBlock part, Index begin) {
      part.found = lists;
      search_backend(device_).find_within(
          tree, part, offsets.slice(begin, begin + part.queries.rows() + (lists.indices.empty() ? 0 : 1)), device_);
    });
  }

  std::vector<Index> count_in(const Tree& tree, const SearchBlock& block) {
    const Profiled profiled("count_within", block.queries.dtype(), device_,
                            tree.leaves.bytes() + block.queries.bytes());
    const Matrix counts(block.queries.rows(), 1, Dtype::int64, device_, "the counts of neighbours");
    find_within(tree, block, {}, counts);
    return counts.to_vector<Index>();
  }

  NeighborLists list_in(const Tree& tree, const SearchBlock& block, Index begin, std::span<const Index> counts) {
    NeighborLists lists = allocate_lists(counts, block.queries.dtype());
    const Profiled profiled("list_within", block.queries.dtype(), device_,
                            tree.leaves.bytes() + lists.found.indices.bytes());
    const Neighbors found =
        device_.is_cpu() ? lists.found : allocate_neighbors(lists.starts.back(), 1, block.queries.dtype(), device_);
    find_within(tree, block.part(begin, begin + std::ssize(counts)), found,
                there(Matrix::borrow(lists.starts.data(), std::ssize(lists.starts), 1, Dtype::int64)));
    if (!device_.is_cpu()) {
      lists.found.indices.copy_from(found.indices);
      lists.found.distances.copy_from(found.distances);
    }
    return lists;
  }

  const RadiusRequest& request_;
  std::string_view phase_;
  const IndexState& index_;
  const Device& device_;
  double limit_;
  ChunkWindow window_;
  Index batch_;
  Index most_listed_;
  Launches launches_{device_};
};

}  // namespace

std::vector<Index> run_count(const RadiusRequest& request) {
  if (request.index.shard) return count_on_ranks(request);
  if (!request.index.replicas.empty()) return count_on_devices(request);
  const RowSource& queries = request.queries;
  RadiusSearch search(request, "counting");
  std::vector<Index> counts(queries.rows());
  for (Index begin = 0; begin < queries.rows(); begin += search.block_size()) {
    const Index end = std::min(queries.rows(), begin + search.block_size());
    search.count(queries.read(begin, end), begin, &counts[begin]);
    search.report_done(end);
  }
  return counts;
}

void run_list(const RadiusRequest& request, std::span<const Index> counts, const TakeLists& take) {
  if (request.index.shard) return list_on_ranks(request, counts, take);
  if (!request.index.replicas.empty()) return list_on_devices(request, counts, take);
  const RowSource& queries = request.queries;
  RadiusSearch search(request, "searching");
  for (Index begin = 0, end = 0; begin < queries.rows(); begin = end) {
    const Index last = std::min(queries.rows(), begin + search.block_size());
    for (Index listed = 0; end < last && listed < search.enough_listed(); ++end) listed += counts[end];
    const NeighborLists lists = allocate_lists(counts.subspan(begin, end - begin), queries.dtype());
    search.list(queries.read(begin, end), begin, lists);
    take(begin, lists);
    search.report_done(end);
  }
}

NeighborLists collect_lists(const RadiusRequest& request, std::span<const Index> counts) {
  NeighborLists all = allocate_lists(counts, request.queries.dtype());
  run_list(request, counts, [&](Index first_query, const NeighborLists& some) {
    all.found.indices.copy_from(some.found.indices, {.at = all.starts[first_query]});
    all.found.distances.copy_from(some.found.distances, {.at = all.starts[first_query]});
  });
  return all;
}

}  // namespace tandem
