// Cuts the spanning tree at one distance.

#include <numeric>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"
#include "neighbors/execute/state.h"
#include "spatial/hdbscan/state.h"
#include "tandem/spatial/hdbscan.h"

namespace tandem {
namespace {

// The greatest distance that a search within `radius` takes in. Some metrics allow for rounding.
double reach_of_radius(const NeighborIndex& index, double radius) {
  const MetricEmbedding& embedding = state_of(index).embedding;
  const Matrix limit = embedding.key_limits(std::array{radius});
  embedding.convert_keys_to_distances(limit, std::nullopt);
  return std::max(radius, limit.at(0, 0));
}

// For each row, the lowest row of its component under the first `count` edges.
Matrix lowest_connected_rows(const SpanningTree& tree, Index count) {
  Matrix forest(tree.core_distances.rows(), 1, Dtype::int32, Device(), "the components");
  const std::span<std::int32_t> lower = forest.values<std::int32_t>();
  std::iota(lower.begin(), lower.end(), 0);
  const auto find = [&](Index row) {
    while (lower[row] != row) row = lower[row] = lower[lower[row]];
    return static_cast<std::int32_t>(row);
  };
  constexpr Index ahead = 16;
  const Index* const ends = host_data<Index>(tree.edges);
  for (Index edge = 0; edge < count; ++edge) {
    for (const Index side : {0, 1}) __builtin_prefetch(&lower[ends[2 * std::min(edge + ahead, count - 1) + side]], 1);
    const std::int32_t a = find(ends[2 * edge]);
    const std::int32_t b = find(ends[2 * edge + 1]);
    lower[std::max(a, b)] = std::min(a, b);
  }
  for (std::int32_t& row : lower) row = lower[row];
  return forest;
}

template <class T>
void label_cut(const SpanningTree& tree, double reach, Index min_cluster_size, std::span<Index> labels) {
  const std::span<const T> weights = tree.weights.values<T>();
  const Matrix forest = lowest_connected_rows(tree, std::ranges::upper_bound(weights, reach) - weights.begin());
  const std::span<const std::int32_t> lowest = forest.values<std::int32_t>();
  // Until a component's lowest row is labelled, its label holds the component's size.
  std::ranges::fill(labels, 0);
  for (const std::int32_t row : lowest) ++labels[row];
  const T* const cores = host_data<T>(tree.core_distances);
  for (Index row = 0, count = 0; row < std::ssize(labels); ++row) {
    if (lowest[row] != row) {
      labels[row] = labels[lowest[row]];
    } else {
      labels[row] = labels[row] >= min_cluster_size && cores[row] <= reach ? count++ : noise_label;
    }
  }
}

}  // namespace

Matrix Hdbscan::dbscan_clustering(double cut_distance, Index min_cluster_size) const {
  if (!(cut_distance >= 0)) fail<OptionError>("the cut's distance must be 0 or more, not {}", cut_distance);
  if (min_cluster_size < 1) fail<OptionError>("min_cluster_size must be at least 1, not {}", min_cluster_size);
  Matrix labels(index().rows(), 1, Dtype::int64, Device(), "the labels");
  // A single task runs on this thread, but with flush-to-zero off, which subnormal distances need.
  parallel_for(1, [&](Index) {
    with_real_type(index().dtype(), [&]<class T>() {
      label_cut<T>(state_->tree, reach_of_radius(index(), cut_distance), min_cluster_size, labels.values<Index>());
    });
  });
  return labels;
}

}  // namespace tandem
