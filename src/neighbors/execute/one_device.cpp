#include <array>

#include "core/progress.h"
#include "core/stopwatch.h"
#include "matrix/transfers.h"
#include "neighbors/execute.h"
#include "neighbors/query/launches.h"

namespace tandem {
namespace {

class BlockSearch {
 public:
  explicit BlockSearch(const NearestRequest& request)
      : request_(request),
        device_(request.index.device),
        embedding_(request.index.embedding),
        limit_(embedding_.key_limit(request.options.radius)),
        is_in_place_(request.destination.sink == nullptr && request.destination.whole.indices.device() == device_),
        capacity_(largest_block()),
        for_sink_(request.room_for_sink(capacity_)) {
    if (is_in_place_ || device_.is_cpu() || request.destination.stays_on_device) return;
    for (Slot& slot : slots_) {
      slot.queries = Matrix(capacity_, embedding_.cols(), embedding_.dtype(), device_, "a block of queries");
      slot.found = allocate_neighbors(capacity_, request.k, embedding_.dtype(), device_);
      slot.searched = mark(device_);
    }
  }

  void run() {
    // Small blocks lose locality, so they are only for reporting progress on a GPU, whose kernels cannot report.
    const bool is_watched = static_cast<bool>(request_.options.progress);
    const Index queries = request_.queries.rows();
    Index block = is_watched && !device_.is_cpu() ? std::min<Index>(capacity_, 65536) : capacity_;
    Index begin = 0;
    do {
      const Stopwatch watch;
      const Index end = std::min(queries, begin + block);
      const Matrix rows = request_.queries.read(begin, end);
      if (slots_[0].searched) {
        search_with_transfers(rows, begin);
      } else {
        find(moved_to(rows, device_), request_.result_rows(for_sink_, begin, end), begin);
        if (is_watched) device_.synchronize();
        finish(begin, end);
      }
      block = std::min(capacity_, paced(block, watch.seconds()));
      begin = end;
    } while (begin < queries);
    if (slots_[0].searched) collect(slots_[1]);
  }

 private:
  struct Slot {
    Matrix queries;
    Neighbors found;
    Event searched;
    Index begin = 0, end = -1;  // The queries whose results wait here, if end >= begin.
  };

  // If not even one query fits, the allocation for it reports how much is missing.
  Index largest_block() const {
    const std::size_t real = size_of(embedding_.dtype());
    const std::size_t per_query = embedding_.cols() * real + request_.k * (real + sizeof(Index)) +
                                  request_.destination.spare_bytes + (request_.origin.limits.empty() ? 0 : real) +
                                  (request_.origin.own_rows.empty() ? 0 : sizeof(std::int32_t));
    const std::size_t work = work_bytes_per_query(request_.index.trees[0]);
    std::size_t count =
        request_.index.room_for_queries(available_memory(device_)) / (work + (is_in_place_ ? 0 : 2 * per_query));
    if (is_in_place_) {
      constexpr std::size_t enough_bytes = 1 << 30;  // A source may have to allocate the queries that it reads.
      count = std::min({count, device_.largest_allocation() / work, enough_bytes / (embedding_.cols() * real),
                        std::size_t{1} << 24});
    } else {
      constexpr std::size_t enough_bytes = 192 << 20;  // More would only delay the first overlap.
      count = std::min(count, std::min(enough_bytes, device_.largest_allocation()) / per_query);
    }
    return std::min(request_.queries.rows(), std::max<Index>(1, static_cast<Index>(count)));
  }

  void find(const Matrix& queries, const Neighbors& found, Index first_row) {
    const IndexState& index = request_.index;
    const QueryOrigin origin = request_.origin.part(first_row, first_row + queries.rows(), false);
    SearchBlock block{
        .queries = queries,
        .found = found,
        .metric = index.metric,
        .limit = limit_,
        .first_own_row = request_.options.exclude_own_row ? first_row : -1,
        .takes_roots = embedding_.is_plain() && index.metric.norm == Norm::squared_l2 && !origin.keeps_keys,
        .is_filtered = index.is_filtered()};
    if (!origin.limits.empty() && index.trees[0].is_split()) block.limits = moved_to(origin.limits, device_);
    if (!origin.own_rows.empty()) {
      block.first_own_row = 0;
      block.numbers = moved_to(origin.own_rows, device_);
    }
    if (request_.options.progress) {
      block.on_progress = [&](Index done) {
        notify_progress(request_.options.progress, "searching", first_row + done, request_.queries.rows());
      };
    }
    launches_.find_nearest(index.trees[0], block);
  }

  void search_with_transfers(const Matrix& rows, Index begin) {
    Slot& slot = slots_[0];
    copy_after(slot.searched, rows, slot.queries);
    find(slot.queries.slice(0, rows.rows()), slice(slot.found, 0, rows.rows()), begin);
    slot.searched = mark(device_);
    slot.begin = begin;
    slot.end = begin + rows.rows();
    collect(slots_[1]);
    std::swap(slots_[0], slots_[1]);
  }

  void collect(const Slot& slot) const {
    if (slot.end < slot.begin) return;
    const Neighbors from = slice(slot.found, 0, slot.end - slot.begin);
    const Neighbors to = request_.result_rows(for_sink_, slot.begin, slot.end);
    copy_after(slot.searched, from.indices, to.indices);
    copy_after(slot.searched, from.distances, to.distances);
    finish(slot.begin, slot.end);
  }

  void finish(Index begin, Index end) const {
    const Neighbors found = request_.result_rows(for_sink_, begin, end);
    if (!embedding_.is_plain() && !request_.origin.keeps_keys)
      embedding_.convert_keys_to_distances(found.distances, request_.options.radius);
    request_.deliver(found, begin);
    notify_progress(request_.options.progress, "searching", end, request_.queries.rows());
  }

  const NearestRequest& request_;
  const Device& device_;
  const MetricEmbedding& embedding_;
  double limit_;
  bool is_in_place_;
  Index capacity_;
  Neighbors for_sink_;
  std::array<Slot, 2> slots_;
  Launches launches_{device_};
};

void search_in_blocks(const NearestRequest& request) {
  const ProfilePhase phase("search");
  BlockSearch(request).run();
}

}  // namespace

const SearchExecutor one_device_executor{search_in_blocks, count_in_trees, list_in_trees};

}  // namespace tandem
