// Gathers each cluster's points, and searches all the clusters for their medoids side by side.

#include <numeric>

#include "core/dispatch.h"
#include "core/progress.h"
#include "matrix/matrix.h"
#include "neighbors/execute/state.h"
#include "neighbors/index/placement.h"
#include "spatial/hdbscan/medoid_search.h"
#include "tandem/core/profile.h"
#include "tandem/spatial/hdbscan.h"

namespace tandem {
namespace {

// The rows that are in clusters, by label and then by row.
struct RowsByCluster {
  std::vector<Index> starts;  // Cluster i has the entries from starts[i] up to starts[i + 1].
  std::vector<std::int32_t> rows;
  std::vector<double> weights;  // A cluster's sum to 1.

  explicit RowsByCluster(const Hdbscan& clusters) : starts(clusters.count() + 1) {
    const std::span<const Index> labels = clusters.memberships().labels.values<Index>();
    const std::span<const double> probabilities = clusters.memberships().probabilities.values<double>();
    std::vector<double> totals(clusters.count());
    for (Index row = 0; row < std::ssize(labels); ++row) {
      if (labels[row] == noise_label) continue;
      ++starts[labels[row]];
      totals[labels[row]] += probabilities[row];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    rows.resize(starts.back());
    weights.resize(starts.back());
    for (Index row = std::ssize(labels) - 1; row >= 0; --row) {
      if (labels[row] == noise_label) continue;
      const Index at = --starts[labels[row]];
      rows[at] = static_cast<std::int32_t>(row);
      weights[at] = probabilities[row] / totals[labels[row]];
    }
  }

  Index size(Index label) const { return starts[label + 1] - starts[label]; }
};

// Each cluster's stored points as [column][point], laid end to end.
template <class T>
Matrix columns_by_cluster(const IndexState& index, const RowsByCluster& members) {
  const Index cols = index.stored_cols();
  const Matrix points = StoredRows(index, RowRole::reference).read(0, index.rows);
  Matrix columns(members.starts.back(), cols, index.dtype(), Device(), "the clusters' points");
  parallel_for(std::ssize(members.starts) - 1, [&, from = host_data<T>(points)](Index label) {
    const Index start = members.starts[label];
    const Index size = members.size(label);
    T* const to = host_data<T>(columns) + start * cols;
    for (Index point = 0; point < size; ++point) {
      for (Index col = 0; col < cols; ++col) to[col * size + point] = from[members.rows[start + point] * cols + col];
    }
  });
  return columns;
}

template <class T>
std::vector<Index> find_medoids(const Hdbscan& clusters, const ProgressCallback& progress) {
  const IndexState& index = within_reach(state_of(clusters.index()));
  const Index cols = index.stored_cols();
  const PointMetric metric(index.embedding, index.options.metric);
  const RowsByCluster members(clusters);
  const Matrix columns = columns_by_cluster<T>(index, members);
  std::vector<MedoidSearch<T>> searches;
  searches.reserve(clusters.count());
  for (Index label = 0; label < clusters.count(); ++label) {
    const Index start = members.starts[label];
    const Index size = members.size(label);
    searches.emplace_back(metric, window(columns, start * cols, cols, size), std::span(&members.weights[start], size));
  }

  // A step reads each of its cluster's values a few times. A round is as many steps as take a moment.
  const Index steps_per_round = std::max<Index>(1, (Index{1} << 26) / std::max<Index>(1, columns.size()));
  const Index total = members.starts.back();
  for (Index open = total; open > 0;) {
    parallel_for(clusters.count(), [&](Index label) {
      for (Index step = 0; step < steps_per_round && searches[label].open_points() > 0; ++step) searches[label].step();
    });
    open = 0;
    for (const MedoidSearch<T>& search : searches) open += search.open_points();
    notify_progress(progress, "finding medoids", total - open, total);
  }
  std::vector<Index> medoids(clusters.count());
  for (Index label = 0; label < clusters.count(); ++label) {
    medoids[label] = members.rows[members.starts[label] + searches[label].medoid()];
  }
  return medoids;
}

}  // namespace

std::vector<Index> Hdbscan::medoids(const ProgressCallback& progress) const {
  const ProfilePhase phase("medoids");
  return with_real_type(index().dtype(), [&]<class T>() { return find_medoids<T>(*this, progress); });
}

}  // namespace tandem
