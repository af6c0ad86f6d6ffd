#include <atomic>
#include <cmath>

#include "core/dispatch.h"
#include "core/mapped_file.h"
#include "core/threads.h"
#include "matrix/matrix.h"
#include "neighbors/cpu/homes.h"
#include "neighbors/cpu/kernels.h"
#include "neighbors/cpu/packets.h"
#include "tandem/core/threads.h"

namespace tandem {
namespace {

class CpuSearchBackend final : public SearchBackend {
  std::optional<Index> first_row_outside(const Matrix& points, double least, double greatest) const override {
    std::atomic<Index> first = points.size();
    with_real_type(points.dtype(), [&]<class T>() {
      parallel_blocks(points.size(), rows_per_task(1), [&](Index begin, Index end) {
        const auto is_outside = [low = static_cast<T>(least), high = static_cast<T>(greatest)](T value) -> int {
          return int{!(std::abs(value) <= high)} | (int{std::abs(value) < low} & int{value != 0});
        };
        const std::span<T> values = points.values<T>().subspan(begin, end - begin);
        int any = 0;
        for (const T value : values) any |= is_outside(value);  // Without a branch, this loop runs on vectors.
        if (any == 0) return;
        const Index at = begin + (std::ranges::find_if(values, is_outside) - values.begin());
        for (Index seen = first; at < seen && !first.compare_exchange_weak(seen, at);) {
        }
      });
    });
    return first < points.size() ? std::optional(first / points.cols()) : std::nullopt;
  }

  void build(const Matrix& points, const Tree& tree, const AxisWeights& weights,
             const std::function<void(Index)>& on_progress) const override {
    TaskProgress progress(on_progress, tree.rows);
    build_on_cpu(points, tree, weights, progress);
  }

  void answer(const Tree& tree, const SearchBlock& block, const Device& device) const override {
    if (block.is_filtered) {
      in_home_order(tree, block, packet_size(tree, block), device, [&](QueryNumbers queries, TaskProgress& progress) {
        filter_on_cpu(tree, block, queries, progress);
      });
    } else if (suits_packets(tree, block)) {
      if (const SearchBlock rest = search_in_packets(tree, block, device); !rest.order.empty())
        walk(tree, rest, device);
    } else if (block.collector != Collector::nearest || tree.is_split() || !block.metric.is_euclidean()) {
      walk(tree, block, device);
    } else {
      in_tasks(block, 32,
               [&](Index begin, Index end, TaskProgress& progress) { scan_on_cpu(tree, block, begin, end, progress); });
    }
  }

  void unpack(const Tree& tree, std::optional<Index> first, bool swaps_last_columns,
              const Matrix& points) const override {
    with_real_type(points.dtype(), [&]<class T>() {
      parallel_blocks(points.rows(), rows_per_task(tree.cols), [&, cols = tree.cols](Index begin, Index end) {
        const auto* const rows = host_data<std::int32_t>(tree.point_rows);
        const T* const leaves = host_data<T>(tree.leaves);
        T* const all = host_data<T>(points);
        for (Index number = begin; number < end; ++number) {
          const Index place = first.value_or(0) + number;
          const T* const from = leaves + place / tree_width * cols * tree_width + place % tree_width;
          T* const to = all + (first ? number : rows[place]) * cols;
          for (Index col = 0; col < cols; ++col) to[col] = from[col * tree_width];
          if (swaps_last_columns) std::swap(to[cols - 2], to[cols - 1]);
        }
      });
    });
  }

  void measure_to_anchors(const OwnPoints& points, const Matrix& keys) const override {
    measure_to_anchors_on_cpu(points, keys);
  }

  void find_crowded(const OwnPoints& points, double limit, Index enough, const Matrix& flags) const override {
    find_crowded_on_cpu(points, limit, enough, flags);
  }

  void decrement(const Matrix& counts) const override {
    for (Index& count : counts.values<Index>()) --count;
  }

  static void walk(const Tree& tree, const SearchBlock& block, const Device& device) {
    // A task stays short even if its queries meet every point.
    const Index size =
        std::clamp<Index>((Index{1} << 30) / std::max<Index>(1, tree.rows * tree.cols), tree.is_split() ? 8 : 1, 64);
    in_home_order(tree, block, size, device,
                  [&](QueryNumbers queries, TaskProgress&) { walk_on_cpu(tree, block, queries); });
  }

  // A packet's queries share the work of rounding each leaf, so it is as large as the L2 cache and the threads allow.
  static Index packet_size(const Tree& tree, const SearchBlock& block) {
    constexpr Index cache_bytes = 384 << 10;
    const Index count = block.queries.rows();
    const Index most = std::min({std::max<Index>(64, cache_bytes / (2 * tree.cols)),
                                 std::max<Index>(4, (1 << 20) / block.found.indices.cols()),
                                 std::clamp<Index>(count / (Index{4} * thread_limit()), 256, 1024)});
    return std::max<Index>(1, ceil_div(count, round_up(ceil_div(count + 1, most), thread_limit())));
  }

  template <class Task>
  static void in_home_order(const Tree& tree, const SearchBlock& block, Index size, const Device& device,
                            const Task& task) {
    const int shift = home_shift(tree, tree.is_split() ? block.size() : 0);
    const Matrix order = !block.order.empty() ? block.order : sort_by_home(tree, block.queries, shift, device).order;
    // A mapped file's lost leaves read as zeros, among which every query would meet every point.
    const MappedFile* const file = tree.leaves.empty() ? nullptr : mapping_at(host_bytes(tree.leaves));
    in_tasks(block, size, [&](Index begin, Index end, TaskProgress& progress) {
      if (file != nullptr) file->require_recently_unchanged();
      task(order.values<std::int32_t>().subspan(begin, end - begin), progress);
    });
  }

  template <class Task>
  static void in_tasks(const SearchBlock& block, Index size, const Task& task) {
    TaskProgress progress(block.on_progress, block.size());
    parallel_blocks(block.size(), size, [&](Index begin, Index end) {
      if (progress.is_cancelled()) return;
      task(begin, end, progress);
      progress.advance(end - begin);
    });
  }
};

}  // namespace

const SearchBackend& cpu_search_backend() {
  static const CpuSearchBackend backend;
  return backend;
}

}  // namespace tandem
