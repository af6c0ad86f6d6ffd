#include <condition_variable>
#include <map>
#include <numeric>

#include "core/progress.h"
#include "core/stopwatch.h"
#include "distributed/workers.h"
#include "neighbors/execute.h"
#include "neighbors/execute/lists.h"

namespace tandem {
namespace {

constexpr Index least_block = 256;
constexpr Index most_block_bytes = Index{1} << 28;
constexpr Index most_waiting_bytes = Index{1} << 30;  // For results that wait for an earlier block.

// The last step for a block, which runs on the caller's thread in the order of the queries.
using Delivery = std::function<void()>;
// Answers, on one replica, the block of queries [begin, end).
using BlockAnswer = std::function<Delivery(const SearchRequest& block, Index begin, Index end)>;

class BlockQueue {
 public:
  BlockQueue(const SearchRequest& request, BytesBefore bytes_before)
      : request_(request), bytes_before_(std::move(bytes_before)), speeds_(request.index.replicas.size()) {}

  void run(std::string_view phase, const BlockAnswer& answer) {
    run_workers(
        std::ssize(speeds_), [&](const WorkerContext& context) { work(context, answer); },
        [&] {
          while (const Delivery delivery = next_delivery()) delivery();
          notify_progress(request_.options.progress, phase, delivered_, request_.queries.rows());
        });
  }

 private:
  struct Claim {
    Index begin;
    Matrix queries;
  };

  void work(const WorkerContext& context, const BlockAnswer& answer) {
    const IndexState& replica = *request_.index.replicas[context.worker];
    SearchOptions options = request_.options;
    if (options.progress) options.progress = [&](const Progress&) { return !context.is_cancelled; };
    // A buffer tree copies its chunks for every block.
    for (Index size = replica.is_buffered() ? INT32_MAX : least_block;;) {
      const std::optional<Claim> claim = next_claim(context, size);
      if (!claim) return;
      const Stopwatch watch;
      const Index count = claim->queries.rows();
      const Index end = claim->begin + count;
      const QueryOrigin origin = request_.origin.part(claim->begin, end, options.exclude_own_row);
      Delivery delivery = answer({replica, MatrixSource(claim->queries), options, origin}, claim->begin, end);
      size = std::max(size, paced(count, watch.seconds()));
      {
        const std::scoped_lock lock(mutex_);
        speeds_[context.worker] = static_cast<double>(count) / watch.seconds();
        finished_[claim->begin] = {end, std::move(delivery)};
      }
      context.wake();
    }
  }

  // Near the end a device takes only what it can do in the time that all need for the rest.
  Index fair_share(Index worker) const {
    const double all = std::reduce(speeds_.begin(), speeds_.end());
    const double share = speeds_[worker] > 0 ? speeds_[worker] / all : 1 / static_cast<double>(speeds_.size());
    return std::max(least_block, static_cast<Index>(share / 2 * static_cast<double>(request_.queries.rows() - next_)));
  }

  std::optional<Claim> next_claim(const WorkerContext& context, Index size) {
    const std::scoped_lock reading(source_mutex_);  // A source need not be safe for threads.
    std::unique_lock lock(mutex_);
    while (!context.is_cancelled && bytes_before_(next_) - bytes_before_(delivered_) > most_waiting_bytes) {
      has_room_.wait_for(lock, std::chrono::milliseconds(50));
    }
    const Index begin = next_;
    const Index total = request_.queries.rows();
    if (context.is_cancelled || begin == total) return std::nullopt;
    const Index last = std::min(total, begin + std::min(size, fair_share(context.worker)));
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
  std::map<Index, std::pair<Index, Delivery>> finished_;  // Each block's end and delivery, by its first query.
};

void search_on_devices(const NearestRequest& request) {
  if (request.queries.rows() == 0) return request.deliver(request.room_for_sink(0), 0);
  BlockQueue queue(request, bytes_of_queries(request.index, request.k));
  queue.run("searching", [&](const SearchRequest& block, Index begin, Index end) -> Delivery {
    const Neighbors found = request.result_rows(request.room_for_sink(end - begin), begin, end);
    run_nearest({block, request.k, {found}});
    return [&request, found, begin] { request.deliver(found, begin); };
  });
}

std::vector<Index> count_on_devices(const RadiusRequest& request) {
  std::vector<Index> counts(request.queries.rows());
  BlockQueue queue(request, bytes_of_queries(request.index, 0));
  queue.run("counting", [&](const SearchRequest& block, Index begin, Index) -> Delivery {
    std::ranges::copy(run_count({block, request.radius}), &counts[begin]);
    return [] {};
  });
  return counts;
}

void list_on_devices(const RadiusRequest& request, std::span<const Index> counts, const TakeLists& take) {
  BlockQueue queue(request, bytes_of_lists(request.index, counts));
  queue.run("searching", [&](const SearchRequest& block, Index begin, Index end) -> Delivery {
    const NeighborLists lists = collect_lists({block, request.radius}, counts.subspan(begin, end - begin));
    return [&take, lists, begin] { take(begin, lists); };
  });
}

}  // namespace

const SearchExecutor several_devices_executor{search_on_devices, count_on_devices, list_on_devices};

}  // namespace tandem
