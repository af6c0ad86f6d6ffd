// Condenses a spanning tree in one pass over its rising edges, with no dendrogram of single rows between.

#include "spatial/hdbscan/condensed_tree.h"

#include "core/dispatch.h"
#include "core/progress.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

[[noreturn]] void fail_for_cycle() { fail<DataError>("the spanning tree has a cycle"); }

}  // namespace

// The clusters while they grow, from their deaths up. A *draft* that begins at the level of the edge in hand is not yet
// known to be a cluster: another edge of that weight may dissolve it into a second draft.
class CondensedTree::Drafts {
 public:
  std::int32_t start(double level, std::int32_t size) {
    const auto number = static_cast<std::int32_t>(drafts_.size());
    const bool are_twins = level == 0;
    drafts_.push_back(
        {{.size = size, .death = level, .peak = are_twins ? HUGE_VAL : level, .stability = are_twins ? HUGE_VAL : 0},
         level});
    tops_.push_back(number);
    return number;
  }

  // The draft that now has this one's rows.
  std::int32_t top_of(std::int32_t number) {
    for (number = tops_[number]; tops_[number] != number; number = tops_[number]) tops_[number] = tops_[tops_[number]];
    return number;
  }

  void grow(std::int32_t top, double level, std::int32_t rows) {
    raise(drafts_[top], level);
    drafts_[top].cluster.size += rows;
  }

  void join(std::int32_t a, std::int32_t b, double level) {
    if (a == b) fail_for_cycle();
    const auto is_new = [&](std::int32_t top) { return drafts_[top].cluster.death == level; };
    // Just below this level, a new draft without children was only groups.
    const auto is_loose = [&](std::int32_t top) { return is_new(top) && !drafts_[top].has_children; };
    if (is_loose(a) || (!is_new(a) && !is_loose(b))) std::swap(a, b);
    if (is_new(b)) return dissolve(b, a, level);
    if (is_new(a)) return adopt(b, a, level);
    const std::int32_t parent = start(level, 0);
    adopt(a, parent, level);
    adopt(b, parent, level);
  }

  // Lists the drafts that were never dissolved, and gives each draft the place of its cluster in that list.
  void finish(std::vector<CondensedCluster>& clusters, std::vector<std::int32_t>& cluster_of_draft) {
    raise(drafts_[top_of(0)], HUGE_VAL);
    cluster_of_draft.resize(drafts_.size());
    for (std::int32_t number = 0; number < std::ssize(drafts_); ++number) {
      const Draft& draft = drafts_[number];
      tops_[number] = draft.is_dissolved ? draft.cluster.parent : number;
      if (draft.is_dissolved) continue;
      cluster_of_draft[number] = static_cast<std::int32_t>(clusters.size());
      clusters.push_back(draft.cluster);
    }
    for (std::int32_t number = 0; number < std::ssize(drafts_); ++number) {
      cluster_of_draft[number] = cluster_of_draft[top_of(number)];
    }
    for (CondensedCluster& cluster : clusters) {
      if (cluster.parent != no_cluster) cluster.parent = cluster_of_draft[cluster.parent];
    }
  }

 private:
  struct Draft {
    CondensedCluster cluster;     // Its parent is a draft.
    double level;                 // Of its latest edge.
    double lambda = 1;            // peak / level
    std::int32_t size_below = 0;  // Just below that level.
    bool has_children = false;
    bool is_dissolved = false;
  };

  // The stability gains one term for each level, in rising order, so no bit of it depends on the order of the rows.
  static void raise(Draft& draft, double level) {
    CondensedCluster& cluster = draft.cluster;
    if (level == draft.level) return;
    if (draft.level == 0) {
      cluster.peak = level;
    } else {
      const double lambda = cluster.peak / level;
      cluster.stability += cluster.size * (draft.lambda - lambda);
      draft.lambda = lambda;
    }
    draft.level = level;
    draft.size_below = cluster.size;
  }

  void hang(std::int32_t lower, std::int32_t upper, double level) {
    grow(upper, level, drafts_[lower].cluster.size);
    drafts_[lower].cluster.parent = tops_[lower] = upper;
  }

  void dissolve(std::int32_t number, std::int32_t into, double level) {
    hang(number, into, level);
    drafts_[number].is_dissolved = true;
  }

  // Rows that the child gained at this very level are the parent's.
  void adopt(std::int32_t child, std::int32_t parent, double level) {
    hang(child, parent, level);
    drafts_[parent].has_children = true;
    Draft& draft = drafts_[child];
    raise(draft, level);
    draft.cluster.birth = level;
    draft.cluster.size = draft.size_below;
  }

  std::vector<Draft> drafts_;
  std::vector<std::int32_t> tops_;  // A union-find.
};

template <class T>
void CondensedTree::add_edges(const SpanningTree& tree, Index begin, Index end, Drafts& drafts) {
  constexpr Index ahead = 24;  // Edges between fetching a node and using it.
  const Index* const ends = host_data<Index>(tree.edges);
  const T* const weights = host_data<T>(tree.weights);
  const Index last = tree.edges.rows() - 1;
  for (Index edge = begin; edge < end; ++edge) {
    for (const Index side : {0, 1}) {
      __builtin_prefetch(nodes_ + ends[2 * std::min(edge + 2 * ahead, last) + side], 1);
      __builtin_prefetch(nodes_ + std::max(0, nodes_[ends[2 * std::min(edge + ahead, last) + side]].link), 1);
    }
    const std::array roots{root_of(ends[2 * edge]), root_of(ends[2 * edge + 1])};
    if (roots[0] == roots[1]) fail_for_cycle();
    const bool is_second_larger = nodes_[roots[1]].link < nodes_[roots[0]].link;
    const std::int32_t larger_root = roots[is_second_larger ? 1 : 0];
    GroupNode& larger = nodes_[larger_root];
    GroupNode& smaller = nodes_[roots[is_second_larger ? 0 : 1]];
    const double level = weights[edge];

    if (draft_in(smaller.link) >= 0) {
      drafts.join(drafts.top_of(draft_in(larger.link)), drafts.top_of(draft_in(smaller.link)), level);
    } else if (draft_in(larger.link) >= 0) {
      const std::int32_t top = drafts.top_of(draft_in(larger.link));
      drafts.grow(top, level, -smaller.link);
      smaller = {link_to(top), static_cast<std::int32_t>(edge)};
    } else {
      const std::int32_t size = -(larger.link + smaller.link);
      smaller.link = larger_root;
      larger = {size < min_size_ ? -size : link_to(drafts.start(level, size)), static_cast<std::int32_t>(edge)};
    }
  }
}

CondensedTree::CondensedTree(const SpanningTree& tree, Index min_cluster_size, const ProgressCallback& progress) {
  const Index edges = tree.edges.rows();
  if (min_cluster_size > edges + 1) return;
  min_size_ = static_cast<std::int32_t>(min_cluster_size);
  storage_ = Matrix(edges + 1, 2, Dtype::int32, Device(), "the hierarchy of clusters");
  nodes_ = host_data<GroupNode>(storage_);
  parallel_blocks(edges + 1, rows_per_task(1),
                  [&](Index begin, Index end) { std::fill(nodes_ + begin, nodes_ + end, GroupNode{-1, 0}); });

  constexpr Index edges_per_report = 1 << 20;
  Drafts drafts;
  for (Index begin = 0; begin < edges; begin += edges_per_report) {
    const Index end = std::min(edges, begin + edges_per_report);
    with_real_type(tree.weights.dtype(), [&]<class T>() { add_edges<T>(tree, begin, end, drafts); });
    notify_progress(progress, "merging clusters", end, edges);
  }
  drafts.finish(clusters_, cluster_of_draft_);
}

}  // namespace tandem
