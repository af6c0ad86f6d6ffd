#include "neighbors/execute/several_devices.h"

#include <condition_variable>

#include "core/stopwatch.h"
#include "distributed/workers.h"

namespace tandem {
namespace {

constexpr Index least_block = 256;
constexpr Index most_block_bytes = Index{1} << 28;
constexpr Index most_waiting_bytes = Index{1} << 30;  // Of results that are done before an earlier block.

struct ReplicaBlock {
  const IndexState& replica;
  Index begin, end;
  const RowSource& queries;
  const SearchOptions& options;
  QueryOrigin origin;
};

// What is left to do about a block. It runs on the caller's thread, in the order of the queries.
using Delivery = std::function<void()>;

class BlockQueue {
 public:
  BlockQueue(const SearchRequest& request, BytesBefore bytes_before)
      : request_(request), bytes_before_(std::move(bytes_before)), speeds_(request.index.replicas.size()) {}

  void run(std::string_view phase, const std::function<Delivery(const ReplicaBlock&)>& answer) {
    run_workers(
        std::ssize(speeds_), [&](const Shift& shift) { work(shift, answer); },
        [&] {
          while (const Delivery delivery = next_delivery()) delivery();
          report(request_.options.progress, phase, delivered_, request_.queries.rows());
        });
  }

 private:
  struct Claim {
    Index begin;
    Matrix queries;
  };

  void work(const Shift& shift, const std::function<Delivery(const ReplicaBlock&)>& answer) {
    const IndexState& replica = *request_.index.replicas[shift.worker];
    SearchOptions options = request_.options;
    if (options.progress) options.progress = [&](const Progress&) { return !shift.is_cancelled; };
    // A buffer tree copies its chunks for every block.
    for (Index size = replica.is_buffered() ? INT32_MAX : least_block;;) {
      const std::optional<Claim> claim = next_claim(shift, size);
      if (!claim) return;
      const Stopwatch watch;
      const Index count = claim->queries.rows();
      const Index end = claim->begin + count;
      Delivery delivery = answer({replica, claim->begin, end, MatrixSource(claim->queries), options,
                                  request_.origin.part(claim->begin, end, options.exclude_own_row)});
      size = std::max(size, paced(count, watch.seconds()));
      {
        const std::scoped_lock lock(mutex_);
        speeds_[shift.worker] = static_cast<double>(count) / watch.seconds();
        finished_[claim->begin] = {end, std::move(delivery)};
      }
      shift.wake();
    }
  }

  // Near the end a device takes only what it can do in the time that all need for the rest.
  Index fair_share(Index worker) const {
    const double all = std::reduce(speeds_.begin(), speeds_.end());
    const double share = speeds_[worker] > 0 ? speeds_[worker] / all : 1 / static_cast<double>(speeds_.size());
    return std::max(least_block, static_cast<Index>(share / 2 * static_cast<double>(request_.queries.rows() - next_)));
  }

  std::optional<Claim> next_claim(const Shift& shift, Index size) {
    const std::scoped_lock reading(source_mutex_);  // A source need not be safe for threads.
    std::unique_lock lock(mutex_);
    while (!shift.is_cancelled && bytes_before_(next_) - bytes_before_(delivered_) > most_waiting_bytes) {
      has_room_.wait_for(lock, std::chrono::milliseconds(50));
    }
    const Index begin = next_;
    const Index total = request_.queries.rows();
    if (shift.is_cancelled || begin == total) return std::nullopt;
    const Index last = std::min(total, begin + std::min(size, fair_share(shift.worker)));
    const Index end = next_ = end_of_block(bytes_before_, begin, last, most_block_bytes);
    lock.unlock();
    return Claim{begin, on_host(request_.queries.read(begin, end))};
  }

  Delivery next_delivery() {
    const std::scoped_lock lock(mutex_);
    auto block = finished_.extract(delivered_);
    if (block.empty()) return nullptr;
    delivered_ = block.mapped().first;
    has_room_.notify_all();
    return std::move(block.mapped().second);
  }

  const SearchRequest& request_;
  BytesBefore bytes_before_;
  std::mutex source_mutex_, mutex_;
  std::condition_variable has_room_;
  std::vector<double> speeds_;  // In queries a second.
  Index next_ = 0, delivered_ = 0;
  std::map<Index, std::pair<Index, Delivery>> finished_;  // By their first query, with their end.
};

}  // namespace

Device builder_among(const Device& list) {
  const std::vector<Device> members = list.members();
  const auto gpu = std::ranges::find_if(members, [](const Device& member) { return member.info().is_gpu; });
  return gpu == members.end() ? members.front() : *gpu;
}

std::shared_ptr<const IndexState> with_replicas(const std::shared_ptr<const IndexState>& built, const Device& list) {
  if (list.members().size() == 1) return built;
  auto all = std::make_shared<IndexState>(*built);
  all->device = list;
  all->replicas = {built};
  for (const Device& member : list.members()) {
    if (member != built->device) all->replicas.push_back(placed_on(built, member));
  }
  return all;
}

void search_on_devices(const NearestRequest& request) {
  const Index each = bytes_per_query(request.index, request.k);
  if (request.queries.rows() == 0) return request.deliver(request.room_for_sink(0), 0);
  BlockQueue(request, [&](Index query) {
    return query * each;
  }).run("searching", [&](const ReplicaBlock& block) -> Delivery {
    const Destination place{
        request.result_rows(request.room_for_sink(block.end - block.begin), block.begin, block.end)};
    run_nearest({{block.replica, block.queries, block.options, block.origin}, request.k, place});
    return [&request, found = place.whole, first = block.begin] { request.deliver(found, first); };
  });
}

std::vector<Index> count_on_devices(const RadiusRequest& request) {
  const Index each = bytes_per_query(request.index, 0);
  std::vector<Index> counts(request.queries.rows());
  BlockQueue(request, [&](Index query) {
    return query * each;
  }).run("counting", [&](const ReplicaBlock& block) -> Delivery {
    std::ranges::copy(run_count({{block.replica, block.queries, block.options, block.origin}, request.radius}),
                      &counts[block.begin]);
    return [] {};
  });
  return counts;
}

void list_on_devices(const RadiusRequest& request, std::span<const Index> counts, const TakeLists& take) {
  BlockQueue(request, bytes_of_lists(request.index, counts))
      .run("searching", [&](const ReplicaBlock& block) -> Delivery {
        const NeighborLists lists =
            collect_lists({{block.replica, block.queries, block.options, block.origin}, request.radius},
                          counts.subspan(block.begin, block.end - block.begin));
        return [&take, lists, first = block.begin] { take(first, lists); };
      });
}

}  // namespace tandem
