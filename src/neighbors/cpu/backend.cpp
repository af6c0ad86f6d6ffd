#include <atomic>
#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "core/parallel.h"
#include "core/stopwatch.h"
#include "matrix/access.h"
#include "neighbors/cpu/kernels.h"
#include "tandem/core/threads.h"

namespace tandem {
namespace {

// The numbers of the queries, sorted by the leaves they fall in.
template <class T>
Matrix order_by_home(const Tree& tree, const Matrix& queries, const Device& device) {
  const int shift = home_shift(tree, tree.is_split() ? queries.rows() : 0);
  const Matrix homes(queries.rows(), 1, Dtype::int32, device, "sorting the queries");
  const std::span<std::int32_t> home_of = homes.values<std::int32_t>();
  const std::int32_t* axes = host_data<std::int32_t>(tree.split_axes);
  const T* values = host_data<T>(tree.split_values);
  parallel_blocks(queries.rows(), 4096, [&](Index begin, Index end) {
    std::fill(&home_of[begin], &home_of[begin] + (end - begin), 0);
    const T* points = host_data<T>(queries) + begin * tree.cols;
    std::vector<T> turned(tree.is_turned() ? (end - begin) * tree.box_cols : 0);
    if (tree.is_turned()) turn_on_cpu(tree, std::exchange(points, turned.data()), end - begin, turned.data());
    // Level by level, so that the loads of different queries overlap.
    for (Index half = tree.leaf_span() / 2; (half >> shift) > 0; half /= 2) {
      for (Index query = begin; query < end; ++query) {
        const Index split = (Index{home_of[query]} << shift) + half;
        const bool goes_right =
            split < tree.leaf_count && points[(query - begin) * tree.box_cols + axes[split]] >= values[split];
        home_of[query] += static_cast<std::int32_t>(goes_right * (half >> shift));
      }
    }
  });

  std::vector<std::int32_t> next(tree.leaf_span() >> shift);
  for (const std::int32_t home : home_of) ++next[home];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
  Matrix order = homes.create();
  auto* place = host_data<std::int32_t>(order);
  for (std::int32_t query = 0; query < queries.rows(); ++query) place[next[home_of[query]]++] = query;
  return order;
}

class CpuSearchBackend final : public SearchBackend {
  std::optional<Index> first_row_beyond(const Matrix& points, double limit) const override {
    return with_real_type(points.dtype(), [&]<class T>() -> std::optional<Index> {
      const std::span<T> values = points.values<T>();
      const auto is_beyond = [bound = static_cast<T>(limit)](T value) { return !(std::abs(value) <= bound); };
      std::atomic<bool> any = false;
      parallel_blocks(points.size(), rows_per_task(1), [&](Index begin, Index end) {
        if (std::ranges::any_of(values.subspan(begin, end - begin), is_beyond)) any = true;
      });
      if (!any) return std::nullopt;
      return (std::ranges::find_if(values, is_beyond) - values.begin()) / points.cols();
    });
  }

  void build(const Matrix& points, const Tree& tree) const override { build_on_cpu(points, tree); }

  void find_nearest(const Tree& tree, const SearchBlock& block, const Device& device) const override {
    const Index count = block.queries.rows();
    if (tree.is_split() || !block.ruler.is_euclidean()) {
      walk(tree, block, nullptr, device);
    } else if (Shortlist::suits(tree, block)) {
      // A task's queries stay in the second cache, and share the work of centring the points.
      const Index task = round_up(std::min<Index>(200, ceil_div(count, thread_limit())), shortlist_tile_queries);
      parallel_blocks(count, task, [&](Index begin, Index end) { shortlist_on_cpu(tree, block, begin, end); });
    } else {
      parallel_blocks(count, 32, [&](Index begin, Index end) { scan_on_cpu(tree, block, begin, end); });
    }
  }

  void find_within(const Tree& tree, const SearchBlock& block, const Matrix& places,
                   const Device& device) const override {
    walk(tree, block, host_data<Index>(places), device);
  }

  static void walk(const Tree& tree, const SearchBlock& block, Index* places, const Device& device) {
    const Matrix order =
        with_real_type(block.queries.dtype(), [&]<class T>() { return order_by_home<T>(tree, block.queries, device); });
    std::span<const std::int32_t> rest = order.values<std::int32_t>();
    for (Index size = block.on_progress ? 256 : order.rows(); !rest.empty();) {
      const Stopwatch watch;
      size = std::min(size, std::ssize(rest));
      parallel_blocks(size, 64, [&](Index begin, Index end) {
        walk_on_cpu(tree, block, rest.subspan(begin, end - begin), places);
      });
      rest = rest.subspan(size);
      if (!rest.empty()) block.on_progress(order.rows() - std::ssize(rest));
      size = paced(size, watch.seconds());
    }
  }
};

}  // namespace

const SearchBackend& cpu_search_backend() {
  static const CpuSearchBackend backend;
  return backend;
}

}  // namespace tandem
