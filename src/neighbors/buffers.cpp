// Files queries in the chunks' buffers, and brings chunks to the device.

#include <cstring>

#include "core/dispatch.h"
#include "core/parallel.h"
#include "matrix/transfers.h"
#include "neighbors/buffer_tree.h"
#include "neighbors/cpu/kernels.h"

namespace tandem {
namespace {

// Calls file(query, the bounds of its chunks, add), where add(chunk) puts it in that chunk's buffer.
template <class T, class File>
Buffers fill_buffers(const IndexState& index, const Matrix& queries, const File& file) {
  constexpr Index block = 64;
  const Index task = std::max<Index>(4096, 256 * std::ssize(index.trees));
  const Ruler ruler = index.space.ruler(Device());
  std::vector<Buffers> shares(ceil_div(queries.rows(), task), Buffers(index.trees.size()));
  parallel_blocks(queries.rows(), task, [&](Index begin, Index end) {
    Buffers& share = shares[begin / task];
    const Matrix bounds(block, index.top.lowest_rows.size(), queries.dtype());
    for (Index first = begin; first < end; first += block) {
      const Index last = std::min(end, first + block);
      bound_boxes_on_cpu(index.top.boxes, ruler, queries.slice(first, last), bounds);
      for (Index query = first; query < last; ++query) {
        file(query, std::span<const T>(host_data<T>(bounds) + (query - first) * bounds.cols(), share.size()),
             [&](Index chunk) { share[chunk].push_back(static_cast<std::int32_t>(query)); });
      }
    }
  });
  Buffers buffers(index.trees.size());
  parallel_for(std::ssize(buffers), [&](Index chunk) {
    for (Buffers& share : shares) {
      const std::vector<std::int32_t> part = std::move(share[chunk]);
      buffers[chunk].insert(buffers[chunk].end(), part.begin(), part.end());
    }
  });
  return buffers;
}

}  // namespace

Buffers file_by_home(const IndexState& index, const Matrix& queries, std::vector<std::int32_t>& homes) {
  homes.resize(queries.rows());
  const auto* lowest_rows = host_data<std::uint32_t>(index.top.lowest_rows);
  return with_real_type(queries.dtype(), [&]<class T>() {
    return fill_buffers<T>(index, queries, [&](Index query, std::span<const T> bounds, const auto& add) {
      // Among twins, the chunk with the lowest rows spares visiting the others.
      const T nearest = std::ranges::min(bounds);
      std::int32_t home = -1;
      for (std::int32_t chunk = 0; chunk < std::ssize(bounds); ++chunk) {
        if (bounds[chunk] == nearest && (home < 0 || lowest_rows[chunk] < lowest_rows[home])) home = chunk;
      }
      add(homes[query] = home);
    });
  });
}

Buffers file_by_reach(const IndexState& index, const Matrix& queries, const Neighbors& worst,
                      const std::vector<std::int32_t>& homes) {
  const auto* lowest_rows = host_data<std::uint32_t>(index.top.lowest_rows);
  const Index* worst_rows = host_data<Index>(worst.indices);
  return with_real_type(queries.dtype(), [&]<class T>() {
    return fill_buffers<T>(
        index, queries,
        [&, limits = host_data<T>(worst.distances)](Index query, std::span<const T> bounds, const auto& add) {
          const T limit = limits[query];
          for (Index chunk = 0; chunk < std::ssize(bounds); ++chunk) {
            if (bounds[chunk] > limit || (!homes.empty() && homes[query] == chunk)) continue;
            if (bounds[chunk] < limit || lowest_rows[chunk] < static_cast<std::uint32_t>(worst_rows[query])) add(chunk);
          }
        });
  });
}

ChunkWindow::ChunkWindow(const IndexState& index) : index_(index) {
  if (!index.is_buffered() || index.device.is_cpu()) return;
  const Tree& largest = *std::ranges::max_element(index.trees, {}, &Tree::rows);
  for (Slot& slot : slots_) {
    slot.arrays = Tree(largest.rows, largest.cols, index.space.dtype(), true, index.device).arrays();
    slot.last_used = mark(index.device);
  }
}

Tree ChunkWindow::open(std::size_t chunk) {
  const Tree& tree = index_.trees[chunk];
  if (slots_[0].arrays.empty()) return tree;
  slots_[0].last_used = mark(index_.device);
  std::swap(slots_[0], slots_[1]);
  const std::vector<Matrix> arrays = tree.arrays();
  return {tree.rows, tree.cols, tree.leaves.dtype(), true, [&](std::size_t array, Index rows, Index, Dtype) {
            copy_after(slots_[0].last_used, arrays[array], slots_[0].arrays[array]);
            return slots_[0].arrays[array].slice(0, rows);
          }};
}

void gather_numbered(const Matrix& values, std::span<const std::int32_t> numbers, const Matrix& out) {
  const std::size_t row_bytes = values.cols() * size_of(values.dtype());
  const std::byte* from = host_bytes(values);
  parallel_blocks(std::ssize(numbers), 1024, [&, to = host_bytes(out)](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      __builtin_prefetch(from + numbers[std::min(i + 16, end - 1)] * row_bytes);
      std::memcpy(to + i * row_bytes, from + numbers[i] * row_bytes, row_bytes);
    }
  });
}

}  // namespace tandem
