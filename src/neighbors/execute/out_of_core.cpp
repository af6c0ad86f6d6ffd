#include "core/dispatch.h"
#include "core/progress.h"
#include "core/threads.h"
#include "matrix/transfers.h"
#include "neighbors/execute.h"
#include "neighbors/execute/buffers.h"
#include "neighbors/query/launches.h"

namespace tandem {
namespace {

// Faults in fresh memory in order. Results land at random, and threads would queue for the same page to be cleared.
void touch_pages(const Matrix& matrix) {
  constexpr Index page = 4096;
  parallel_blocks(static_cast<Index>(matrix.bytes()), 512 * page, [bytes = host_bytes(matrix)](Index begin, Index end) {
    for (Index at = begin; at < end; at += page) bytes[at] = {};
  });
}

class BufferSearch {
 public:
  explicit BufferSearch(const NearestRequest& request)
      : request_(request),
        index_(request.index),
        sizes_(buffer_sizes(index_, request.k)),
        limit_(index_.embedding.key_limit(request.options.radius)),
        window_(index_) {
    const Index count = std::min(sizes_.batch_queries, request.queries.rows());
    const Dtype dtype = index_.dtype();
    const auto allocate = [&](Index cols, Dtype type) {
      return Matrix(count, cols, type, index_.device, "a batch of queries");
    };
    on_device_ = {allocate(index_.stored_cols(), dtype), allocate(1, dtype), allocate(1, Dtype::int32),
                  allocate_neighbors(count, request.k, dtype, index_.device)};
    for (Slot& slot : slots_) {
      slot.batch = index_.device.is_cpu()
                       ? on_device_
                       : Batch{pinned_like(on_device_.queries),
                               pinned_like(on_device_.limits),
                               pinned_like(on_device_.numbers),
                               {pinned_like(on_device_.found.indices), pinned_like(on_device_.found.distances)}};
    }
  }
  BufferSearch(const BufferSearch&) = delete;
  BufferSearch& operator=(const BufferSearch&) = delete;

  // A cancelled search may still have copies queued on its pinned memory.
  ~BufferSearch() { finish_quietly(index_.device); }

  void run() {
    const Index total = request_.queries.rows();
    // Buffers are small beside a result that is held whole, and fewer fillings copy the chunks less often.
    const bool is_held_whole =
        request_.destination.sink == nullptr && !index_.options.buffer_queries && !index_.device.is_cpu();
    const Index filling = is_held_whole ? std::max<Index>(sizes_.buffer_queries, 1 << 24) : sizes_.buffer_queries;
    const Neighbors for_sink = request_.room_for_sink(std::min(total, filling));
    do {
      const Index end = std::min(total, first_query_ + filling);
      queries_ = on_host(request_.queries.read(first_query_, end));
      found_ = request_.result_rows(for_sink, first_query_, end);
      worst_ = allocate_neighbors(queries_.rows(), 1, queries_.dtype(), Device());

      for (const Matrix& result : {found_.indices, found_.distances, worst_.indices, worst_.distances}) {
        touch_pages(result);
      }
      const QueryBuffers homes = buffer_by_home(index_, queries_);
      serve(homes, true);
      serve(buffer_by_reach(index_, queries_, worst_, homes.masks), false);
      if (!request_.origin.keeps_keys)
        index_.embedding.convert_keys_to_distances(found_.distances, request_.options.radius);
      request_.deliver(found_, first_query_);
      first_query_ = end;
    } while (first_query_ < total);
    notify_progress(request_.options.progress, "searching", total, total);
  }

 private:
  struct Batch {
    Matrix queries, limits, numbers;
    Neighbors found;
  };

  // While the device searches one slot's batch, the host merges and refills the other slot's.
  struct Slot {
    Batch batch;
    Event searched;
    QueryNumbers waiting;  // The queries whose results have not been merged.
  };

  // Searches each chunk for the queries in its buffer. A query's first visit is to its home.
  void serve(const QueryBuffers& buffers, bool is_first_visit) {
    const auto visits = static_cast<double>(buffers.numbers.rows());
    Index served = 0;
    window_.for_each_batch(buffers, on_device_.queries.rows(), [&](const Tree& tree, QueryNumbers numbers) {
      submit(tree, numbers, is_first_visit);
      if (!index_.device.is_cpu()) std::swap(slots_[0], slots_[1]);
      collect(slots_[0], is_first_visit);
      served += std::ssize(numbers);
      const double share = (is_first_visit ? 0 : 0.5) + 0.5 * static_cast<double>(served) / visits;
      done_ = first_query_ + static_cast<Index>(share * static_cast<double>(queries_.rows()));
      report_progress();
    });
    collect(slots_[1], is_first_visit);
  }

  void report_progress() const {
    notify_progress(request_.options.progress, "searching", done_, request_.queries.rows());
  }

  void submit(const Tree& tree, QueryNumbers numbers, bool is_first_visit) {
    Slot& slot = slots_[0];
    const Batch& here = slot.batch;
    const Index count = std::ssize(numbers);
    const auto carry = [&](const Matrix& from, const Matrix& to) {
      if (!index_.device.is_cpu()) queue_copy(from.slice(0, count), to);
      return to.slice(0, count);
    };
    gather_numbered(queries_, numbers, here.queries);
    SearchBlock block{.queries = carry(here.queries, on_device_.queries),
                      .found = slice(on_device_.found, 0, count),
                      .metric = index_.metric,
                      .limit = limit_,
                      .is_filtered = index_.is_filtered()};
    if (!is_first_visit) {
      gather_numbered(worst_.distances, numbers, here.limits);
      block.limits = carry(here.limits, on_device_.limits);
    }
    if (request_.options.exclude_own_row) {
      request_.origin.find_own_rows(first_query_, numbers, here.numbers);
      block.first_own_row = 0;
      block.numbers = carry(here.numbers, on_device_.numbers);
    }
    if (request_.options.progress) block.on_progress = [&](Index) { report_progress(); };
    launches_.find_nearest(tree, block);
    carry(on_device_.found.indices, here.found.indices);
    carry(on_device_.found.distances, here.found.distances);
    slot.searched = mark(index_.device);
    slot.waiting = numbers;
  }

  void collect(Slot& slot, bool is_first_visit) {
    const QueryNumbers numbers = std::exchange(slot.waiting, {});
    if (slot.searched) gpu_of(index_.device).wait(slot.searched);
    const Profiled profiled("merge_neighbors", queries_.dtype(), Device(), 0);
    with_real_type(queries_.dtype(), [&]<class T>() {
      parallel_blocks(std::ssize(numbers), 512,
                      [&](Index begin, Index end) { merge<T>(slot.batch.found, numbers, begin, end, is_first_visit); });
    });
  }

  template <class T>
  void merge(const Neighbors& fresh, QueryNumbers numbers, Index begin, Index end, bool is_first_visit) const {
    const Index k = request_.k;
    const Index* new_rows = host_data<Index>(fresh.indices);
    const T* new_keys = host_data<T>(fresh.distances);
    auto* const rows = host_data<Index>(found_.indices);
    T* const keys = host_data<T>(found_.distances);
    for (Index i = begin; i < end; ++i) {
      if (const Index ahead = std::min(i + 8, end - 1); new_rows[ahead * k] >= 0) {
        for (const Index at : {numbers[ahead] * k, numbers[ahead] * k + k - 1}) {
          __builtin_prefetch(rows + at);
          __builtin_prefetch(keys + at);
        }
      }
      const Index at = numbers[i] * k;
      if (is_first_visit) {
        std::copy_n(new_rows + i * k, k, rows + at);
        std::copy_n(new_keys + i * k, k, keys + at);
      } else if (new_rows[i * k] >= 0) {
        merge_best(new_rows + i * k, new_keys + i * k, rows + at, keys + at, k);
      } else {
        continue;
      }
      host_data<Index>(worst_.indices)[numbers[i]] = rows[at + k - 1];
      host_data<T>(worst_.distances)[numbers[i]] = std::min(keys[at + k - 1], static_cast<T>(limit_));
    }
  }

  const NearestRequest& request_;
  const IndexState& index_;
  BufferSizes sizes_;
  double limit_;
  ChunkWindow window_;
  Batch on_device_;
  std::array<Slot, 2> slots_;
  Launches launches_{index_.device};
  Index done_ = 0;

  // The queries that are in the buffers, their k best so far, and the worst of those.
  Index first_query_ = 0;
  Matrix queries_;
  Neighbors found_;
  Neighbors worst_;
};

void search_buffer_tree(const NearestRequest& request) {
  const ProfilePhase phase("search");
  BufferSearch(request).run();
}

}  // namespace

const SearchExecutor out_of_core_executor{search_buffer_tree, count_in_trees, list_in_trees};

BufferSizes buffer_sizes(const IndexState& index, Index k) {
  const Device& device = index.device;
  const std::size_t real = size_of(index.dtype());
  const std::size_t per_query = (index.stored_cols() + 1) * real + sizeof(std::int32_t) + k * (real + sizeof(Index));
  const std::size_t chunks = device.is_cpu() ? 0 : 2 * index.split_tree_bytes(index.largest_tree_rows());
  const std::size_t per_batched = per_query + work_bytes_per_query(index.trees[0]);
  const std::size_t room =
      index.room_for_queries(available_memory(device) - std::min(chunks, available_memory(device)));

  const std::size_t enough_bytes = 16 << 20;
  const std::size_t batch =
      std::min(room / per_batched, std::min(enough_bytes, device.largest_allocation()) / per_query);
  // Each filling of the buffers copies the chunks twice, so more queries in them mean fewer copies.
  const std::size_t buffer_bytes = device.is_cpu() ? std::clamp<std::size_t>(room, 16 << 20, 512 << 20) : 512 << 20;
  BufferSizes sizes{index.options.buffer_queries.value_or(std::max<Index>(
                        index.options.batch_queries.value_or(1),
                        static_cast<Index>(buffer_bytes / (per_query + 24 + 8 * index.top.bounds.rows())))),
                    index.options.batch_queries.value_or(std::max<Index>(1, static_cast<Index>(batch))), 0};
  sizes.buffer_queries = std::min<Index>(sizes.buffer_queries, INT32_MAX);
  sizes.batch_queries = std::min(sizes.batch_queries, sizes.buffer_queries);
  sizes.device_bytes = chunks + sizes.batch_queries * per_batched;
  return sizes;
}

}  // namespace tandem
