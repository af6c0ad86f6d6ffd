#pragma once

// HDBSCAN from its definition: at each distinct level, the components of the whole graph are found afresh.

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/random.h"
#include "tandem/spatial/hdbscan.h"

namespace tandem {

using DistanceTable = std::vector<std::vector<double>>;

// [query][row], as the index measures them.
inline DistanceTable distance_table(const NeighborIndex& index, const Matrix& queries) {
  const Neighbors found = index.search(MatrixSource(queries), index.rows());
  const std::vector<Index> rows = found.indices.to_vector<Index>();
  const std::vector<double> distances = found.distances.to_vector<double>();
  DistanceTable table(queries.rows(), std::vector<double>(index.rows()));
  for (Index at = 0; at < std::ssize(rows); ++at) table[at / index.rows()][rows[at]] = distances[at];
  return table;
}

// Nested blobs of unequal widths, on the CPU. A `step` rounds them to its multiples, which gives ties and twins.
inline Matrix nested_blobs(Index rows, Index cols, Dtype dtype, std::uint64_t seed, double step = 0) {
  Random random(seed);
  std::vector<std::vector<double>> centres(1 + random.below(7), std::vector<double>(cols));
  std::vector<double> widths;
  for (std::vector<double>& centre : centres) {
    for (double& value : centre) value = 8 * static_cast<double>(random.below(2)) + 2 * random.normal();
    widths.push_back(0.1 + random.uniform());
  }
  Matrix points(rows, cols, dtype);
  Index blob = 0;
  points.generate([&](Index, Index col) {
    if (col == 0) blob = random.below(std::ssize(centres));
    const double value = centres[blob][col] + widths[blob] * random.normal();
    return step > 0 ? step * std::round(value / step) : value;
  });
  return points;
}

inline Matrix rows_in_order(const Matrix& rows, const std::vector<Index>& order) {
  Matrix moved = rows.create(std::ssize(order));
  for (Index at = 0; const Index row : order) moved.row(at++).copy_from(rows.row(row));
  return moved;
}

inline std::vector<Index> numbered_by_lowest_rows(std::vector<Index> labels) {
  std::map<Index, Index> numbers{{noise_label, noise_label}};
  for (Index& label : labels) label = numbers.try_emplace(label, std::ssize(numbers) - 1).first->second;
  return labels;
}

inline std::vector<Index> labels_of(const Memberships& memberships) { return memberships.labels.to_vector<Index>(); }
inline std::vector<double> probabilities_of(const Memberships& memberships) {
  return memberships.probabilities.to_vector<double>();
}

class PlainHdbscan {
 public:
  // `alpha` must be a power of two, so that dividing by it is exact.
  PlainHdbscan(const DistanceTable& distances, const HdbscanOptions& options)
      : labels(distances.size(), noise_label),
        probabilities(distances.size()),
        options_(options),
        reach_(distances),
        exits_(distances.size()) {
    std::vector<double> cores;
    for (std::vector<double> sorted : distances) {
      std::ranges::sort(sorted);
      cores.push_back(sorted[options.min_samples.value_or(options.min_cluster_size) - 1]);
    }
    Rows all(distances.size());
    std::iota(all.begin(), all.end(), 0);
    for (const Index i : all) {
      for (const Index j : all) reach_[i][j] = std::max({distances[i][j] / options.alpha, cores[i], cores[j]});
    }
    if (std::ssize(all) < options.min_cluster_size) return;
    const Node root = descend(all, HUGE_VAL);
    label(root, /*is_root=*/true);
    labels = numbered_by_lowest_rows(labels);
  }

  std::vector<Index> labels;
  std::vector<double> probabilities;
  bool has_close_call = false;  // Whether rounding may decide between a cluster and its children.

 private:
  using Rows = std::vector<Index>;
  struct Node {
    Rows rows;
    double birth, death = 0, peak = birth;
    long double stability = 0;
    std::vector<Node> children = {};
  };

  std::vector<Rows> components_below(Rows left, double level) const {
    std::vector<Rows> components;
    while (!left.empty()) {
      Rows& reached = components.emplace_back(1, left.back());
      left.pop_back();
      for (std::size_t at = 0; at < reached.size(); ++at) {
        const auto near = std::ranges::partition(left, [&](Index row) { return !(reach_[reached[at]][row] < level); });
        reached.insert(reached.end(), near.begin(), near.end());
        left.erase(near.begin(), near.end());
      }
    }
    return components;
  }

  Node descend(Rows rows, double birth) {
    Node node{rows, birth};
    std::set<double, std::greater<>> distinct;
    for (const Index i : rows) distinct.insert(reach_[i].begin(), reach_[i].end());
    const std::vector<double> levels(distinct.begin(), distinct.end());
    for (auto level = levels.begin(); !rows.empty(); ++level) {
      level =
          std::partition_point(level, levels.end(), [&](double at) { return components_below(rows, at).size() == 1; });
      std::vector<Rows> large = components_below(rows, *level);
      std::erase_if(large, [&](const Rows& part) { return std::ssize(part) < options_.min_cluster_size; });
      const Rows staying = large.size() == 1 ? large[0] : Rows();
      node.stability += static_cast<long double>(rows.size() - staying.size()) * (1.0L / *level - 1.0L / birth);
      node.death = *level;
      if (*level > 0) node.peak = *level;
      for (const Index row : rows) exits_[row] = *level;
      if (large.size() > 1) {
        for (const Rows& part : large) node.children.push_back(descend(part, *level));
      }
      rows = staying;
    }
    return node;
  }

  // Whether the cluster beats those within it, and the stability of whichever wins.
  std::pair<bool, long double> contest(const Node& node, bool is_root) {
    long double within = 0;
    Index size = is_root ? 0 : std::ssize(node.rows);
    for (const Node& child : node.children) {
      within += contest(child, false).second;
      if (is_root) size += std::ssize(child.rows);
    }
    if (options_.selection == ClusterSelection::leaf) return {node.children.empty() && !is_root, 0};
    has_close_call |= std::abs(within / node.stability - 1) < 1e-12;
    const bool wins = node.stability >= within && size <= options_.max_cluster_size.value_or(size);
    return {wins, wins ? node.stability : within};
  }

  bool is_kept(const Node& node, bool is_root) {
    const auto rises = [&](const Node& child) {
      return child.birth < options_.selection_epsilon && is_kept(child, false);
    };
    return contest(node, is_root).first || std::ranges::any_of(node.children, rises);
  }

  void label(const Node& node, bool is_root) {
    if ((is_root && !options_.allow_single_cluster) || !is_kept(node, is_root)) {
      for (const Node& child : node.children) label(child, false);
      return;
    }
    for (const Index row : node.rows) {
      if (is_root && exits_[row] > (options_.selection_epsilon > 0 ? options_.selection_epsilon : node.death)) continue;
      labels[row] = node.rows[0];
      probabilities[row] = std::min(1.0, node.peak / exits_[row]);
    }
  }

  HdbscanOptions options_;
  DistanceTable reach_;
  std::vector<double> exits_;
};

inline HdbscanOptions random_hdbscan_options(Random& random, Index rows) {
  const auto is_drawn = [&] { return random.below(3) == 0; };
  return {.min_cluster_size = 2 + random.below(8),
          .min_samples = 1 + random.below(std::min<Index>(rows, 6)),
          .selection = is_drawn() ? ClusterSelection::leaf : ClusterSelection::excess_of_mass,
          .selection_epsilon = is_drawn() ? 0.25 * static_cast<double>(random.below(20)) : 0,
          .max_cluster_size = is_drawn() ? std::optional(1 + random.below(rows)) : std::nullopt,
          .allow_single_cluster = is_drawn(),
          .alpha = is_drawn() ? std::ldexp(1.0, static_cast<int>(random.below(3)) - 1) : 1};
}

inline Matrix column_of(const std::vector<double>& values) { return {std::ssize(values), 1, values}; }

}  // namespace tandem
