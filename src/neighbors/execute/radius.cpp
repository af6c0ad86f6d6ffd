#include "core/progress.h"
#include "device/device.h"
#include "device/profiled.h"
#include "neighbors/execute.h"
#include "neighbors/execute/buffers.h"
#include "neighbors/execute/lists.h"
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
    const std::size_t real = size_of(index_.dtype());
    const std::size_t per_query = index_.stored_cols() * real + 12 + work_bytes_per_query(index_.trees[0]);
    batch_ = index_.options.batch_queries.value_or(std::max<Index>(1, static_cast<Index>(room / per_query)));
    most_listed_ = static_cast<Index>(room / (real + sizeof(Index)));
  }

  std::vector<Index> count() {
    const RowSource& queries = request_.queries;
    std::vector<Index> counts(queries.rows());
    for (Index first = 0; first < queries.rows(); first += block_size()) {
      const Index end = std::min(queries.rows(), first + block_size());
      for_each_batch(first, end, [&](const Tree& tree, const SearchBlock& block, QueryNumbers numbers) {
        const std::vector<Index> found = count_in(tree, block);
        for (std::size_t i = 0; i < numbers.size(); ++i) counts[first + numbers[i]] += found[i];
      });
      report_done(end);
    }
    return counts;
  }

  void list(std::span<const Index> counts, const TakeLists& take) {
    // The entries in a block of lists. Sorting them cannot be cancelled, but a GPU needs many to stay busy.
    const Index enough_listed = device_.is_cpu() ? 1 << 22 : 1 << 24;
    for (Index first = 0, end = 0; first < request_.queries.rows(); first = end) {
      const Index last = std::min(request_.queries.rows(), first + block_size());
      for (Index listed = 0; end < last && listed < enough_listed; ++end) listed += counts[end];
      const NeighborLists lists = allocate_lists(counts.subspan(first, end - first), index_.dtype());
      fill_lists(first, end, lists);
      take(first, lists);
      report_done(end);
    }
  }

 private:
  Index block_size() const {
    if (!index_.is_buffered()) return device_.is_cpu() ? 1 << 14 : 1 << 20;
    return std::min<Index>(INT32_MAX, index_.options.buffer_queries.value_or(
                                          std::max<Index>(1 << 21, index_.options.batch_queries.value_or(1))));
  }

  void report_done(Index queries) const {
    notify_progress(request_.options.progress, phase_, queries, request_.queries.rows());
  }

  void fill_lists(Index first_query, Index end_query, const NeighborLists& lists) {
    ListFiller filler(lists);
    for_each_batch(first_query, end_query, [&](const Tree& tree, const SearchBlock& block, QueryNumbers numbers) {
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
    if (!request_.origin.keeps_keys) index_.embedding.convert_keys_to_distances(lists.found.distances, request_.radius);
  }

  template <class Visit>
  void for_each_batch(Index first_query, Index end_query, const Visit& visit) {
    const Matrix queries = on_host(request_.queries.read(first_query, end_query));
    const QueryBuffers buffers =
        index_.is_buffered() ? buffer_within(index_, queries, limit_) : buffer_all(queries.rows());
    window_.for_each_batch(buffers, batch_, [&](const Tree& tree, QueryNumbers numbers) {
      const Matrix batch(std::ssize(numbers), queries.cols(), queries.dtype());
      gather_numbered(queries, numbers, batch);
      const Matrix own_rows(batch.rows(), 1, Dtype::int32);
      request_.origin.find_own_rows(first_query, numbers, own_rows);
      SearchBlock block{.queries = moved_to(batch, device_),
                        .metric = index_.metric,
                        .limit = limit_,
                        .first_own_row = request_.options.exclude_own_row ? 0 : -1,
                        .numbers = moved_to(own_rows, device_)};
      // A query may have other chunks or passes to come, so none of the block counts as done.
      if (request_.options.progress) block.on_progress = [&](Index) { report_done(first_query); };
      visit(tree, block, numbers);
    });
  }

  std::vector<Index> count_in(const Tree& tree, const SearchBlock& block) {
    const Profiled profiled("count_within", index_.dtype(), device_, tree.leaves.bytes() + block.queries.bytes());
    const Matrix counts(block.queries.rows(), 1, Dtype::int64, device_, "the counts of neighbours");
    launches_.find_within(tree, block, {}, counts);
    return counts.to_vector<Index>();
  }

  NeighborLists list_in(const Tree& tree, const SearchBlock& block, Index begin, std::span<const Index> counts) {
    NeighborLists lists = allocate_lists(counts, index_.dtype());
    const Profiled profiled("list_within", index_.dtype(), device_, tree.leaves.bytes() + lists.found.indices.bytes());
    const Neighbors found =
        device_.is_cpu() ? lists.found : allocate_neighbors(lists.starts.back(), 1, index_.dtype(), device_);
    const Matrix starts = Matrix::borrow(lists.starts.data(), std::ssize(lists.starts), 1, Dtype::int64);
    launches_.find_within(tree, block.part(begin, begin + std::ssize(counts)), found, moved_to(starts, device_));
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

std::vector<Index> count_in_trees(const RadiusRequest& request) { return RadiusSearch(request, "counting").count(); }

void list_in_trees(const RadiusRequest& request, std::span<const Index> counts, const TakeLists& take) {
  RadiusSearch(request, "searching").list(counts, take);
}

}  // namespace tandem
