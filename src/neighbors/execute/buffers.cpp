#include "neighbors/execute/buffers.h"

#include <cstring>

#include "core/threads.h"
#include "device/profiled.h"
#include "matrix/matrix.h"
#include "matrix/transfers.h"
#include "neighbors/cpu/kernels.h"
#include "tandem/matrix/operations.h"

namespace tandem {

// Makes each query's mask of chunks, and then fills the buffers by a counting sort.
QueryBuffers buffer_by_reach(const IndexState& index, const Matrix& queries, const Neighbors& worst,
                             const Matrix& visited) {
  const TopTree& top = index.shard ? index.shard->regions : index.top;
  const Profiled profiled("fill_buffers", queries.dtype(), Device(), queries.bytes());
  const Index chunks = top.chunks;
  const Index groups = top.bounds.rows();
  const Index task = std::max<Index>(8192, 64 * chunks);
  const KernelMetric metric = index.embedding.kernel_metric(Device());
  QueryBuffers buffers{.masks = Matrix(queries.rows(), groups, Dtype::int32, Device(), "the queries' buffers")};
  auto* const masks = host_data<std::uint32_t>(buffers.masks);
  const auto for_each_bit = [&](Index begin, Index end, const auto& visit) {
    for (Index query = begin; query < end; ++query) {
      for (Index group = 0; group < groups; ++group) {
        for (std::uint32_t bits = masks[query * groups + group]; bits != 0; bits &= bits - 1) {
          visit(query, group * tree_width + std::countr_zero(bits));
        }
      }
    }
  };

  std::vector<std::vector<Index>> places(ceil_div(queries.rows(), task));
  parallel_blocks(queries.rows(), task, [&](Index begin, Index end) {
    mask_chunks_on_cpu(top, metric, queries.slice(begin, end), worst.indices.empty() ? worst : slice(worst, begin, end),
                       buffers.masks.slice(begin, end));
    if (const auto* visits = host_data<std::uint32_t>(visited)) {
      for (Index at = begin * groups; at < end * groups; ++at) masks[at] &= ~visits[at];
    }
    std::vector<Index> counts(chunks);
    for_each_bit(begin, end, [&](Index, Index chunk) { ++counts[chunk]; });
    places[begin / task] = std::move(counts);
  });

  std::vector<Index> starts(chunks + 1);
  for (Index chunk = 0; chunk < chunks; ++chunk) {
    starts[chunk + 1] = starts[chunk];
    for (std::vector<Index>& own : places) starts[chunk + 1] += std::exchange(own[chunk], starts[chunk + 1]);
  }
  buffers.numbers = buffers.masks.create(starts.back(), 1);
  const std::span<std::int32_t> numbers = buffers.numbers.values<std::int32_t>();
  parallel_blocks(queries.rows(), task, [&](Index begin, Index end) {
    std::vector<Index> next = places[begin / task];
    for_each_bit(begin, end,
                 [&](Index query, Index chunk) { numbers[next[chunk]++] = static_cast<std::int32_t>(query); });
  });
  for (Index chunk = 0; chunk < chunks; ++chunk) {
    buffers.waiting.emplace_back(numbers.subspan(starts[chunk], starts[chunk + 1] - starts[chunk]));
  }
  return buffers;
}

Neighbors reach_of(const SearchRequest& request, Index begin, Index end) {
  Neighbors reach = allocate_neighbors(end - begin, 1, request.index.dtype(), Device());
  fill(reach.indices, -1);
  const Matrix& limits = request.origin.limits;
  limits.empty() ? fill(reach.distances, request.limit()) : reach.distances.copy_from(limits, {begin, end});
  return reach;
}

ChunkWindow::ChunkWindow(const SearchRequest& request) : index_(request.index), question_(request.question) {
  const Device& device = index_.device;
  if (device.is_cpu()) return;
  for (Slot& slot : slots_) {
    const Tree largest(index_.largest_tree().rows, index_.stored_cols(), index_.dtype(), true, device);
    slot.arrays = largest.arrays();
    if (question_.values != nullptr)
      slot.values = Matrix(PointValues::most_entries(largest), 1, Dtype::int64, device, "the weights or labels");
    slot.last_used = mark(device);
  }
}

void ChunkWindow::for_each_batch(const QueryBuffers& buffers, Index size,
                                 const std::function<void(const Chunk&, QueryNumbers)>& visit) {
  for (std::size_t chunk = 0; chunk < buffers.waiting.size(); ++chunk) {
    const QueryNumbers waiting = buffers.waiting[chunk];
    if (waiting.empty()) continue;
    const Chunk opened = open(index_.trees[chunk]);
    for (Index begin = 0; begin < std::ssize(waiting); begin += size) {
      visit(opened, waiting.subspan(begin, std::min(size, std::ssize(waiting) - begin)));
    }
  }
}

// The result is valid until the second call after this one.
Chunk ChunkWindow::open(const Tree& tree) {
  const Matrix values = question_.values_in(tree);
  if (slots_[0].arrays.empty()) return {tree, values};
  slots_[0].last_used = mark(index_.device);
  std::swap(slots_[0], slots_[1]);
  const Slot& slot = slots_[0];
  if (!values.empty()) copy_after(slot.last_used, values, slot.values);
  const std::vector<Matrix> arrays = tree.arrays();
  const auto copy = [&](std::size_t array, Index rows, Index, Dtype) {
    copy_after(slot.last_used, arrays[array], slot.arrays[array]);
    return slot.arrays[array].slice(0, rows);
  };
  return {{tree.rows, tree.cols, tree.leaves.dtype(), true, copy}, slot.values};
}

void reduce_numbered(const Question& question, const Matrix& fresh, std::span<const std::int32_t> numbers,
                     const Matrix& all) {
  const auto reduce = [&](Index a, Index b) { return question.reduce(a, b); };
  parallel_blocks(std::ssize(numbers), 1024, [&, width = all.cols()](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      Index* const to = host_data<Index>(all) + numbers[i] * width;
      std::transform(to, to + width, host_data<Index>(fresh) + i * width, to, reduce);
    }
  });
}

void gather_numbered(const Matrix& values, std::span<const std::int32_t> numbers, const Matrix& out) {
  const std::size_t row_bytes = values.cols() * size_of(values.dtype());
  const Profiled profiled("gather_queries", values.dtype(), Device(), 2 * numbers.size() * row_bytes);
  const std::byte* from = host_bytes(values);
  parallel_blocks(std::ssize(numbers), 1024, [&, to = host_bytes(out)](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const std::byte* ahead = from + numbers[std::min(i + 24, end - 1)] * row_bytes;
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + row_bytes - 1);
      std::memcpy(to + i * row_bytes, from + numbers[i] * row_bytes, row_bytes);
    }
  });
}

}  // namespace tandem
