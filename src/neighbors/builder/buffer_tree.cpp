// Builds a buffer tree in three passes over the points, with one chunk in memory at a time.

#include <cmath>

#include "core/dispatch.h"
#include "core/mapped_file.h"
#include "core/progress.h"
#include "core/threads.h"
#include "device/device.h"
#include "neighbors/builder.h"
#include "neighbors/builder/partitioner.h"

namespace tandem {
namespace {

constexpr Index task_rows = 16384;

// Two chunks get three fifths of the budget, and batches of queries the rest. Building a chunk needs less than two do.
Index chunks_for(const IndexState& index) {
  const IndexOptions& options = index.options;
  if (options.chunks || options.depth) {
    return std::min(options.chunks.value_or(Index{1} << options.depth.value_or(0)), std::max<Index>(1, index.rows));
  }
  const auto room =
      static_cast<double>(std::min(available_memory(index.device) * 3 / 10, index.device.largest_allocation()));
  const std::size_t row_bytes = index.split_tree_bytes(32768) / 32768 + 3;
  constexpr double unevenness = 1.15;  // The largest chunk over the mean, when a sample has cut them.
  const double chunks = std::ceil(unevenness * static_cast<double>(index.rows * row_bytes) / std::max(room, 1.0));
  if (chunks > static_cast<double>(ceil_div(index.rows, 2 * tree_width)) && index.rows > 0) {
    fail<MemoryError>("not enough memory on {} for the search index: even in chunks it needs more than {}",
                      to_string(index.device), describe_bytes(available_memory(index.device)));
  }
  return std::max<Index>(1, static_cast<Index>(chunks));
}

template <class T>
Partitioner<T> partitioner_for(const RowSource& points, Index chunks, const AxisWeights& weights,
                               const ProgressCallback& progress) {
  const Index cols = points.cols();
  const std::vector<Index> rows =
      sampled_rows(points.rows(), std::max<Index>(1, points.rows() / sample_size(chunks, cols)));
  std::vector<T> sample;
  auto next = rows.begin();
  for_each_row_block(points, task_rows, "sampling", progress, [&](Index first_row, const Matrix& given) {
    const Matrix block = on_host(given);
    for (; next != rows.end() && *next < first_row + block.rows(); ++next) {
      const T* row = host_data<T>(block) + (*next - first_row) * cols;
      sample.insert(sample.end(), row, row + cols);
    }
  });
  return {std::move(sample), rows, cols, chunks, weights};
}

// Empty trees of the given sizes in one allocation: a scratch file if asked, if they are large, or if memory is short.
std::vector<Tree> lay_out(const std::vector<Index>& sizes, const IndexState& index) {
  constexpr Index alignment = 64;
  std::size_t bytes = 0;
  for (const Index rows : sizes) bytes += index.split_tree_bytes(rows) + alignment * Tree::array_names.size();
  std::shared_ptr<void> memory;
  if (!index.options.scratch_folder.empty() || bytes > (256 << 20) ||
      (index.device.is_cpu() && bytes > available_memory(index.device) / 4)) {
    memory = map_scratch_file(index.options.scratch_folder, bytes);
  } else {
    const auto held =
        std::make_shared<Matrix>(1, ceil_div(static_cast<Index>(bytes), 8), Dtype::int64, Device(), "the search index");
    memory = std::shared_ptr<void>(held, host_bytes(*held));
  }
  auto* next = static_cast<std::byte*>(memory.get());
  const auto take = [&](std::size_t, Index count, Index width, Dtype dtype) {
    Matrix array = Matrix::borrow(next, count, width, dtype, memory);
    next += round_up(static_cast<Index>(array.bytes()), alignment);
    return array;
  };
  std::vector<Tree> trees;
  trees.reserve(sizes.size());
  for (const Index rows : sizes) trees.emplace_back(rows, index.stored_cols(), index.dtype(), true, take);
  return trees;
}

// Leaves each chunk's points in its `leaves`, row by row, and their rows in its `point_rows`, rising.
template <class T>
std::vector<Tree> partition_points(const RowSource& points, const AxisWeights& weights, const IndexState& index,
                                   const ProgressCallback& progress) {
  const Index chunks = chunks_for(index);
  const Index cols = points.cols();
  const Partitioner<T> partitioner = partitioner_for<T>(points, chunks, weights, progress);
  const Index task = task_rows * ceil_div(chunks, 1024);  // Keeps the table below small.
  std::vector<std::int32_t> places;  // [task][chunk]: first the counts, then where each task writes.
  const auto each_row = [&](std::string_view phase, const auto& visit) {
    Index first_task = 0;
    for_each_row_block(points, task_rows, phase, progress, [&](Index first_row, const Matrix& given) {
      const Matrix block = on_host(given);
      places.resize(std::max<std::size_t>(places.size(), (first_task + ceil_div(block.rows(), task)) * chunks));
      parallel_blocks(block.rows(), task, [&](Index begin, Index end) {
        std::int32_t* own = &places[(first_task + begin / task) * chunks];
        const T* point = host_data<T>(block) + begin * cols;
        for (Index row = first_row + begin; row < first_row + end; ++row, point += cols) {
          const Index chunk = partitioner.chunk_of(point, row);
          visit(point, row, chunk, own[chunk]++);
        }
      });
      first_task += ceil_div(block.rows(), task);
    });
  };

  each_row("counting", [](const T*, Index, Index, Index) {});
  std::vector<Index> sizes(chunks);
  for (std::size_t i = 0; i < places.size(); ++i) {
    sizes[i % chunks] += std::exchange(places[i], static_cast<std::int32_t>(sizes[i % chunks]));
  }
  std::vector<Tree> trees = lay_out(sizes, index);
  each_row("sorting", [&](const T* point, Index row, Index chunk, Index place) {
    if (place >= sizes[chunk]) fail<DataError>("the reference points changed while they were being read");
    std::copy_n(point, cols, host_data<T>(trees[chunk].leaves) + place * cols);
    host_data<std::int32_t>(trees[chunk].point_rows)[place] = static_cast<std::int32_t>(row);
  });
  return trees;
}

// Builds a chunk's tree on the device, and writes the tree over the points that it was made from.
void finish_chunk(const Tree& chunk, const AxisWeights& weights, const Device& device,
                  const std::function<void(Index)>& on_progress) {
  const std::vector<std::int32_t> rows = window(chunk.point_rows, 0, chunk.rows, 1).to_vector<std::int32_t>();
  const Matrix points = window(chunk.leaves, 0, chunk.rows, chunk.cols);
  const Tree built(chunk.rows, chunk.cols, points.dtype(), true, device);
  build_tree(device.is_cpu() ? points : points.to(device), built, weights, on_progress);
  for (std::size_t array = 0; array < built.arrays().size(); ++array) {
    chunk.arrays()[array].copy_from(built.arrays()[array]);
  }
  if (rows.empty()) return;
  // The rows rise, so the lowest in a box stays the lowest.
  for (const Matrix& numbers : {chunk.point_rows, chunk.lowest_rows}) {
    parallel_blocks(numbers.size(), rows_per_task(1), [&](Index begin, Index end) {
      for (std::int32_t& row : numbers.values<std::int32_t>().subspan(begin, end - begin)) {
        row = row < 0 ? row : rows[row];
      }
    });
  }
}

}  // namespace

TopTree top_tree_of(const std::vector<Tree>& chunks) {
  const Index side = chunks[0].cols * tree_width;
  const TopTree top(std::ssize(chunks), chunks[0].cols, chunks[0].leaves.dtype());
  with_real_type(top.bounds.dtype(), [&]<class T>() {
    for (Index chunk = 0; chunk < std::ssize(chunks); ++chunk) {
      if (chunks[chunk].rows == 0) continue;
      const T* root = host_data<T>(chunks[chunk].bounds);
      const auto* rows = host_data<std::uint32_t>(chunks[chunk].lowest_rows);
      const Index children = std::find(rows, rows + tree_width, ~0U) - rows;
      std::vector<T> corners;
      for (Index at = 0; at < 2 * side; at += tree_width) {
        const std::span values(root + at, children);
        corners.push_back(at < side ? std::ranges::min(values) : std::ranges::max(values));
      }
      top.set_box(chunk, corners, std::ranges::min(std::span(rows, children)));
    }
  });
  return top;
}

void build_buffer_tree(const RowSource& points, const AxisWeights& weights, IndexState& state,
                       const ProgressCallback& progress) {
  state.trees =
      with_real_type(points.dtype(), [&]<class T>() { return partition_points<T>(points, weights, state, progress); });
  for (std::size_t chunk = 0; chunk < state.trees.size(); ++chunk) {
    const auto report_built = [&](std::size_t chunks) {
      notify_progress(progress, "building", static_cast<Index>(chunks), std::ssize(state.trees));
    };
    finish_chunk(state.trees[chunk], weights, state.device, [&](Index) { report_built(chunk); });
    report_built(chunk + 1);
  }
  state.top = top_tree_of(state.trees);
}

}  // namespace tandem
