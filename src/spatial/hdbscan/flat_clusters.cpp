// Gives each row its label and its probability.

#include "spatial/hdbscan/flat_clusters.h"

#include <atomic>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"
#include "tandem/core/profile.h"
#include "tandem/spatial/dbscan.h"

namespace tandem {
namespace {

constexpr std::int32_t without_rows = INT32_MAX;

void lower_atomically(std::int32_t& value, std::int32_t other) {
  const std::atomic_ref shared(value);
  std::int32_t seen = shared.load(std::memory_order_relaxed);
  while (other < seen && !shared.compare_exchange_weak(seen, other, std::memory_order_relaxed)) {
  }
}

// Labels the rows by the places of their clusters in `selected`, and returns each cluster's lowest row.
template <class T>
std::vector<std::int32_t> assign_rows(const CondensedTree& hierarchy, const SelectedClusters& selected,
                                      const T* weights, const Memberships& memberships) {
  std::vector<std::int32_t> lowest_rows(selected.levels.size(), without_rows);
  auto* const labels = host_data<Index>(memberships.labels);
  auto* const probabilities = host_data<double>(memberships.probabilities);
  parallel_blocks(memberships.labels.rows(), rows_per_task(4), [&](Index begin, Index end) {
    // This loop does little else, so that many of its scattered reads are under way at once.
    for (Index row = begin; row < end; ++row) {
      const RowExit exit = hierarchy.exit_of(row);
      labels[row] = selected.holders[exit.cluster];
      probabilities[row] = weights[exit.edge];
    }
    for (Index row = begin; row < end; ++row) {
      const Index holder = labels[row];
      const double level = probabilities[row];
      const bool is_member = holder != no_cluster && level <= selected.levels[holder].limit;
      labels[row] = is_member ? holder : noise_label;
      probabilities[row] = is_member ? selected.levels[holder].probability_at(level) : 0;
      if (is_member) lower_atomically(lowest_rows[holder], static_cast<std::int32_t>(row));
    }
  });
  return lowest_rows;
}

// Numbers the clusters by their lowest rows, and returns their levels in that order.
std::vector<ClusterLevels> number_clusters(const SelectedClusters& selected,
                                           const std::vector<std::int32_t>& lowest_rows, const Matrix& labels) {
  std::vector<std::pair<std::int32_t, std::int32_t>> order;
  for (std::int32_t place = 0; place < std::ssize(lowest_rows); ++place) {
    if (lowest_rows[place] != without_rows) order.emplace_back(lowest_rows[place], place);
  }
  std::ranges::sort(order);
  std::vector<ClusterLevels> levels;
  std::vector<std::int32_t> numbers(lowest_rows.size() + 1, noise_label);  // Noise comes first.
  for (const auto& [row, place] : order) {
    numbers[place + 1] = static_cast<std::int32_t>(levels.size());
    levels.push_back(selected.levels[place]);
  }
  parallel_blocks(labels.rows(), rows_per_task(1), [&](Index begin, Index end) {
    for (Index& label : labels.values<Index>().subspan(begin, end - begin)) label = numbers[label + 1];
  });
  return levels;
}

FlatClusters label_rows(const SpanningTree& tree, const HdbscanOptions& options) {
  const CondensedTree hierarchy(tree, options.min_cluster_size, options.progress);
  const SelectedClusters selected = select_clusters(hierarchy.clusters(), options);
  const Memberships memberships = allocate_memberships(tree.edges.rows() + 1);
  if (selected.levels.empty()) {
    std::ranges::fill(memberships.labels.values<Index>(), noise_label);
    std::ranges::fill(memberships.probabilities.values<double>(), 0);
    return {memberships, {}};
  }
  const std::vector<std::int32_t> lowest_rows = with_real_type(tree.weights.dtype(), [&]<class T>() {
    return assign_rows(hierarchy, selected, host_data<T>(tree.weights), memberships);
  });
  return {memberships, number_clusters(selected, lowest_rows, memberships.labels)};
}

}  // namespace

FlatClusters flat_clusters(const SpanningTree& tree, const HdbscanOptions& options) {
  const ProfilePhase phase("hierarchy");
  FlatClusters found;
  // A single task runs on this thread, but with flush-to-zero off, which subnormal levels need.
  parallel_for(1, [&](Index) { found = label_rows(tree, options); });
  return found;
}

Memberships allocate_memberships(Index rows) {
  return {Matrix(rows, 1, Dtype::int64, Device(), "the labels"),
          Matrix(rows, 1, Dtype::float64, Device(), "the probabilities")};
}

}  // namespace tandem
