// Chooses clusters from the hierarchy. Each step marks some, and in the end a marked cluster takes in those below it.

#include "spatial/hdbscan/selection.h"

#include <algorithm>
#include <numeric>

namespace tandem {
namespace {

using Hierarchy = std::vector<CondensedCluster>;
using ClusterMarks = std::vector<bool>;

// The children of cluster i are at starts[i] up to starts[i + 1].
struct ChildLists {
  std::vector<std::int32_t> starts, children;

  explicit ChildLists(const Hierarchy& clusters) : starts(clusters.size() + 1), children(clusters.size() - 1) {
    for (Index child = 0; child < std::ssize(children); ++child) ++starts[clusters[child].parent];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (std::int32_t child = 0; child < std::ssize(children); ++child) {
      children[--starts[clusters[child].parent]] = child;
    }
  }

  std::span<const std::int32_t> of(Index parent) const {
    return {children.begin() + starts[parent], children.begin() + starts[parent + 1]};
  }
};

ClusterMarks mark_by_excess_of_mass(const Hierarchy& clusters, const HdbscanOptions& options) {
  const ChildLists lists(clusters);
  ClusterMarks marks(clusters.size());
  // The greatest stability of a selection within the cluster, times its peak.
  std::vector<double> best(clusters.size());
  std::vector<double> terms;
  for (Index at = 0; at < std::ssize(clusters); ++at) {
    const CondensedCluster& cluster = clusters[at];
    Index rows_of_children = 0;
    terms.clear();
    for (const std::int32_t child : lists.of(at)) {
      rows_of_children += clusters[child].size;
      // A term overflows only if it is far above the cluster's own stability, which is at most its size.
      if (best[child] > 0) terms.push_back(best[child] * (cluster.peak / clusters[child].peak));
    }
    std::ranges::sort(terms);  // The children's order follows that of the rows.
    const double of_children = std::accumulate(terms.begin(), terms.end(), 0.0);
    // The rows that the root sheds before it splits are noise, and do not count.
    const bool is_root = cluster.parent == no_cluster;
    const Index size = is_root ? rows_of_children : cluster.size;
    marks[at] = cluster.stability >= of_children && size <= options.max_cluster_size.value_or(size) &&
                (!is_root || options.allow_single_cluster);
    best[at] = marks[at] ? cluster.stability : of_children;
  }
  return marks;
}

// A root that never splits is no leaf.
ClusterMarks mark_leaves(const Hierarchy& clusters) {
  ClusterMarks marks(clusters.size(), true);
  for (Index at = 0; at + 1 < std::ssize(clusters); ++at) marks[clusters[at].parent] = false;
  marks.back() = false;
  return marks;
}

// Malzer and Baum (2020).
void mark_parents_below_epsilon(const Hierarchy& clusters, const HdbscanOptions& options, ClusterMarks& marks) {
  const Index root = std::ssize(clusters) - 1;
  for (Index at = 0; at < root; ++at) {
    const CondensedCluster& cluster = clusters[at];
    const bool may_rise = cluster.parent != root || options.allow_single_cluster;
    if (marks[at] && may_rise && cluster.birth < options.selection_epsilon) marks[cluster.parent] = true;
  }
}

double limit_of(const CondensedCluster& cluster, const HdbscanOptions& options) {
  if (cluster.parent != no_cluster) return std::nextafter(cluster.birth, 0);
  return options.selection_epsilon > 0 ? options.selection_epsilon : cluster.death;
}

}  // namespace

SelectedClusters select_clusters(const Hierarchy& clusters, const HdbscanOptions& options) {
  if (clusters.empty()) return {};
  ClusterMarks marks =
      options.selection == ClusterSelection::leaf ? mark_leaves(clusters) : mark_by_excess_of_mass(clusters, options);
  mark_parents_below_epsilon(clusters, options, marks);

  SelectedClusters selected{{}, std::vector(clusters.size(), no_cluster)};
  for (Index at = std::ssize(clusters) - 1; at >= 0; --at) {
    const CondensedCluster& cluster = clusters[at];
    std::int32_t& holder = selected.holders[at];
    if (cluster.parent != no_cluster) holder = selected.holders[cluster.parent];
    if (holder != no_cluster || !marks[at]) continue;
    holder = static_cast<std::int32_t>(selected.levels.size());
    selected.levels.push_back({limit_of(cluster, options), cluster.peak});
  }
  return selected;
}

}  // namespace tandem
