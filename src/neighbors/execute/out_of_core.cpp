#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/transfers.h"
#include "neighbors/execute.h"
#include "neighbors/execute/buffers.h"
#include "neighbors/execute/lists.h"
#include "neighbors/execute/tree_lists.h"
#include "tandem/matrix/operations.h"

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
  explicit BufferSearch(const AnswerRequest& request)
      : request_(request),
        index_(request.index),
        sizes_(buffer_sizes(index_, request.question)),
        bare_block_(request.bare_block()),
        window_(request) {
    const Index count = std::min(sizes_.batch_queries, request.queries.rows());
    const Dtype dtype = index_.dtype();
    const auto allocate = [&](Index cols, Dtype type) {
      return Matrix(count, cols, type, index_.device, "a batch of queries");
    };
    on_device_ = {allocate(index_.stored_cols(), dtype), allocate(1, dtype), allocate(1, Dtype::int32),
                  allocate_answers(request.question, count, dtype, index_.device)};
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
    const Answers for_sink = request_.room_for_sink(std::min(total, filling));
    do {
      const Index end = std::min(total, first_query_ + filling);
      queries_ = on_host(request_.queries.read(first_query_, end));
      found_ = request_.result_rows(for_sink, first_query_, end);
      request_.question.narrows() ? find_best() : find_reduced();
      request_.convert_keys(found_.distances);
      request_.deliver(found_, first_query_);
      first_query_ = end;
    } while (first_query_ < total);
    request_.report_done(total);
  }

 private:
  struct Batch {
    Matrix queries, limits, numbers;
    Answers found;
  };

  // While the device searches one slot's batch, the host merges and refills the other slot's.
  struct Slot {
    Batch batch;
    Event searched;
    QueryNumbers waiting;  // The queries whose results have not been merged.
  };

  void find_best() {
    worst_ = allocate_neighbors(queries_.rows(), 1, queries_.dtype(), Device());
    for (const Matrix& result : {found_.indices, found_.distances, worst_.indices, worst_.distances}) {
      touch_pages(result);
    }
    const QueryBuffers homes = buffer_by_home(index_, queries_);
    serve(homes, true);
    serve(buffer_by_reach(index_, queries_, worst_, homes.masks), false);
  }

  void find_reduced() {
    worst_ = reach_of(request_, first_query_, first_query_ + queries_.rows());
    fill(found_.indices, request_.question.empty_entry());
    serve(buffer_by_reach(index_, queries_, worst_, {}), false);
  }

  // Searches each chunk for the queries in its buffer. A first visit is to a query's home, and knows no worst key.
  void serve(const QueryBuffers& buffers, bool is_first_visit) {
    const auto visits = static_cast<double>(buffers.numbers.rows());
    Index served = 0;
    window_.for_each_batch(buffers, on_device_.queries.rows(), [&](const Chunk& chunk, QueryNumbers numbers) {
      submit(chunk, numbers, is_first_visit);
      if (!index_.device.is_cpu()) std::swap(slots_[0], slots_[1]);
      collect(slots_[0], is_first_visit);
      served += std::ssize(numbers);
      const double of_round = static_cast<double>(served) / visits;
      const double share = request_.question.narrows() ? (is_first_visit ? 0 : 0.5) + 0.5 * of_round : of_round;
      done_ = first_query_ + static_cast<Index>(share * static_cast<double>(queries_.rows()));
      request_.report_done(done_);
    });
    collect(slots_[1], is_first_visit);
  }

  void submit(const Chunk& chunk, QueryNumbers numbers, bool is_first_visit) {
    Slot& slot = slots_[0];
    const Batch& here = slot.batch;
    const Index count = std::ssize(numbers);
    const auto carry = [&](const Matrix& from, const Matrix& to) {
      if (!index_.device.is_cpu() && !from.empty()) queue_copy(from.slice(0, count), to);
      return to.slice(0, count);
    };
    gather_numbered(queries_, numbers, here.queries);
    SearchBlock block = bare_block_;
    block.queries = carry(here.queries, on_device_.queries);
    block.found = slice(on_device_.found, 0, count);
    block.values = chunk.values;
    if (!is_first_visit) {
      gather_numbered(worst_.distances, numbers, here.limits);
      block.limits = carry(here.limits, on_device_.limits);
    }
    if (request_.skips_rows()) {
      request_.origin.find_own_rows(first_query_, numbers, here.numbers);
      block.numbers = carry(here.numbers, on_device_.numbers);
    }
    if (request_.progress) block.on_progress = [&](Index) { request_.report_done(done_); };
    launches_.answer(chunk.tree, block);
    carry(on_device_.found.indices, here.found.indices);
    carry(on_device_.found.distances, here.found.distances);
    slot.searched = mark(index_.device);
    slot.waiting = numbers;
  }

  void collect(Slot& slot, bool is_first_visit) {
    const QueryNumbers numbers = std::exchange(slot.waiting, {});
    if (slot.searched) gpu_of(index_.device).wait(slot.searched);
    const Profiled profiled("merge_neighbors", queries_.dtype(), Device(), 0);
    if (request_.question.is_reduced())
      return reduce_numbered(request_.question, slot.batch.found.indices, numbers, found_.indices);
    with_real_type(queries_.dtype(), [&]<class T>() {
      parallel_blocks(std::ssize(numbers), 512,
                      [&](Index begin, Index end) { merge<T>(slot.batch.found, numbers, begin, end, is_first_visit); });
    });
  }

  template <class T>
  void merge(const Neighbors& fresh, QueryNumbers numbers, Index begin, Index end, bool is_first_visit) const {
    const Index k = request_.question.width;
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
      host_data<T>(worst_.distances)[numbers[i]] = std::min(keys[at + k - 1], static_cast<T>(bare_block_.limit));
    }
  }

  const AnswerRequest& request_;
  const IndexState& index_;
  BufferSizes sizes_;
  SearchBlock bare_block_;
  ChunkWindow window_;
  Batch on_device_;
  std::array<Slot, 2> slots_;
  Launches launches_{index_.device};
  Index done_ = 0;

  // The queries that are in the buffers, their answers so far, and the worst row that each can use.
  Index first_query_ = 0;
  Matrix queries_;
  Answers found_;
  Neighbors worst_;
};

void answer_from_chunks(const AnswerRequest& request) { BufferSearch(request).run(); }

// Each chunk's part of a list is counted, listed and added to the other chunks' parts.
class BufferLists {
 public:
  explicit BufferLists(const ListRequest& request)
      : request_(request),
        index_(request.index),
        // Half of the batch's room is left for its lists.
        sizes_(buffer_sizes(index_, {.width = index_.stored_cols() + 4})),
        bare_block_(request.bare_block()),
        window_(request) {}

  void run() {
    constexpr Index enough_listed = 1 << 24;  // Sorting them cannot be cancelled.
    const Index total = request_.queries.rows();
    for (Index begin = 0, end = 0; begin < total; begin = end) {
      end = end_of_lists(request_.starts, begin, std::min(total, begin + sizes_.buffer_queries), enough_listed);
      const Matrix queries = on_host(request_.queries.read(begin, end));
      const Neighbors reach = reach_of(request_, begin, end);
      const Neighbors lists = request_.room_for(begin, end);
      ListFiller filler(request_.starts_from(begin, end), lists);
      window_.for_each_batch(buffer_by_reach(index_, queries, reach, {}), sizes_.batch_queries,
                             [&](const Chunk& chunk, QueryNumbers numbers) {
                               list_part(chunk.tree, batch_of(queries, reach, begin, numbers), numbers, filler);
                             });
      filler.finish();
      request_.convert_keys(lists.distances);
      request_.deliver(lists, begin, end);
      request_.report_done(end);
    }
  }

 private:
  SearchBlock batch_of(const Matrix& queries, const Neighbors& reach, Index first, QueryNumbers numbers) const {
    const Matrix own_rows(std::ssize(numbers), 1, Dtype::int32);
    request_.origin.find_own_rows(first, numbers, own_rows);
    SearchBlock block = bare_block_;
    block.queries = moved_to(numbered_rows(queries, numbers), index_.device);
    block.limits = moved_to(numbered_rows(reach.distances, numbers), index_.device);
    block.numbers = moved_to(own_rows, index_.device);
    // A query may have other chunks to come, so none counts as done.
    if (request_.progress) block.on_progress = [this, first](Index) { request_.report_done(first); };
    return block;
  }

  void list_part(const Tree& tree, const SearchBlock& batch, QueryNumbers numbers, ListFiller& filler) {
    SearchBlock counting = batch;
    counting.collector = Collector::count;
    counting.found = allocate_answers({Collector::count}, batch.size(), index_.dtype(), index_.device);
    launches_.answer(tree, counting);
    const ListRequest parts{request_, starts_of_lists(on_host(std::exchange(counting.found, {}).indices))};

    const Index most_entries = most_listed(index_.device, index_.dtype());
    for (Index begin = 0, end = 0; begin < batch.size(); begin = end) {
      end = end_of_lists(parts.starts, begin, batch.size(), most_entries);
      if (parts.start(end) == parts.start(begin)) continue;
      SearchBlock some = batch.part(begin, end);
      some.found = allocate_neighbors(parts.start(end) - parts.start(begin), 1, index_.dtype(), index_.device);
      const Matrix starts = parts.starts_from(begin, end);
      list_in_tree(launches_, tree, some, starts);
      filler.append(starts, {on_host(some.found.indices), on_host(some.found.distances)},
                    numbers.subspan(begin, end - begin));
    }
  }

  const ListRequest& request_;
  const IndexState& index_;
  BufferSizes sizes_;
  SearchBlock bare_block_;
  ChunkWindow window_;
  Launches launches_{index_.device};
};

void list_from_chunks(const ListRequest& request) { BufferLists(request).run(); }

}  // namespace

const SearchExecutor out_of_core_executor{answer_from_chunks, list_from_chunks};

BufferSizes buffer_sizes(const IndexState& index, const Question& question) {
  const Device& device = index.device;
  const std::size_t per_query = (index.stored_cols() + 1) * size_of(index.dtype()) + sizeof(std::int32_t) +
                                bytes_per_answer(question, index.dtype());
  const Tree& largest = index.largest_tree();
  const std::size_t chunk = index.split_tree_bytes(largest.rows) +
                            (question.values != nullptr ? PointValues::most_entries(largest) * sizeof(Index) : 0);
  const std::size_t chunks = device.is_cpu() ? 0 : 2 * chunk;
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
