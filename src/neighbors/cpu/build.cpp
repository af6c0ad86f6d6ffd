#include <algorithm>
#include <array>
#include <limits>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"
#include "neighbors/cpu/kernels.h"

namespace tandem {
namespace {

// A sort key in the high half and a row in the low half, so no two are equal.
using SortEntry = std::uint64_t;

constexpr std::uint32_t row_of(SortEntry entry) { return static_cast<std::uint32_t>(entry); }

// The high 32 bits of a number, made to sort as it does.
template <class T>
std::uint32_t sort_key(T value) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  const auto bits = static_cast<std::uint32_t>(std::bit_cast<Bits>(value) >> (8 * sizeof(T) - 32));
  return bits ^ ((bits >> 31) != 0 ? ~0U : 1U << 31);
}

// std::nth_element, with partitions free of branches, which random keys would mispredict half the time.
void select(SortEntry* first, SortEntry* nth, SortEntry* last) {
  for (int rounds = 0; last - first > 4 && rounds < 64; ++rounds) {
    const Index quarter = (last - first) / 4;
    const SortEntry pivot = median_of(first[quarter], first[2 * quarter], first[3 * quarter]);
    SortEntry* boundary = first;
    for (SortEntry* at = first; at != last; ++at) {
      const SortEntry entry = std::exchange(*at, *boundary);
      *boundary = entry;
      boundary += entry < pivot;
    }
    (nth < boundary ? last : first) = boundary;
  }
  std::nth_element(first, nth, last);
}

template <class T>
class TreeBuilder {
 public:
  TreeBuilder(const Matrix& points, const Tree& tree, const AxisWeights& weights, TaskProgress& progress)
      : tree_(tree),
        weights_(weights),
        progress_(progress),
        points_(host_data<T>(points)),
        coordinates_(host_data<T>(tree.is_rotated() ? tree.leaves : points)),
        storage_(tree.rows, 1, Dtype::int64, tree.leaves.device(), "building the search index"),
        entries_(host_data<SortEntry>(storage_)) {}

  void build() {
    parallel_blocks(tree_.rows, rows_per_task(1), [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) entries_[row] = row;
      if (!tree_.is_rotated()) return;
      rotate_on_cpu(tree_, points_ + begin * tree_.cols, end - begin, coordinates_ + begin * tree_.box_cols);
    });
    if (tree_.is_split()) split(0, tree_.leaf_span());
    if (tree_.is_rotated()) fill_nodes();
    parallel_blocks(tree_.leaf_count, rows_per_task(tree_.leaves.cols()), [&](Index begin, Index end) {
      for (Index leaf = begin; leaf < end; ++leaf) {
        gather_leaf(leaf, points_, tree_.cols, host_data<T>(tree_.leaves) + leaf * tree_.leaves.cols());
      }
    });
    if (tree_.is_split() && !tree_.is_rotated()) fill_nodes();
  }

 private:
  T coordinate(SortEntry entry, Index axis) const { return coordinates_[row_of(entry) * tree_.box_cols + axis]; }

  // A row's values are read a cache line at a time.
  static constexpr Index line = 16;

  // The sums of squared deviations of `samples` rows that are `step` apart, in up to a line of axes from `first` on.
  std::array<T, line> deviations(const SortEntry* entries, Index samples, Index step, Index first) const {
    const Index count = std::min(line, tree_.box_cols - first);
    const T* const origin = coordinates_ + row_of(entries[0]) * tree_.box_cols + first;
    std::array<T, line> sums = {};
    std::array<T, line> squares = {};
    for (Index i = 0; i < samples; ++i) {
      const T* const values = coordinates_ + row_of(entries[i * step]) * tree_.box_cols + first;
      for (Index at = 0; at < count; ++at) {
        const T offset = values[at] - origin[at];
        sums[at] += offset;
        squares[at] += offset * offset;
      }
    }
    for (Index at = 0; at < count; ++at) squares[at] -= sums[at] / static_cast<T>(samples) * sums[at];
    return squares;
  }

  // The axis of greatest variance in a sample.
  Index widest_axis(std::span<const SortEntry> entries) const {
    const Index samples = std::min<Index>(std::ssize(entries), entries.size() > 1024 ? 256 : 64);
    const Index step = std::ssize(entries) / samples;
    const Index parts = tree_.box_cols >= fewest_cols_sampled_twice ? 2 : 1;
    Index widest = 0;
    T greatest = 0;
    for (Index first = 0; first < tree_.box_cols; first += line) {
      const auto some = deviations(entries.data(), samples / parts, parts * step, first);
      const auto others = parts == 1 ? some : deviations(entries.data() + step, samples / parts, parts * step, first);
      for (Index at = 0; at < std::min(line, tree_.box_cols - first); ++at) {
        const T weight = weights_.empty() ? 1 : static_cast<T>(weights_[first + at]);
        const T variance = std::min(some[at], others[at]) * weight * weight;
        widest = variance > greatest ? first + at : widest;
        greatest = std::max(greatest, variance);
      }
    }
    return widest;
  }

  void split(Index first_leaf, Index span) {
    if (span == 1) return;
    const Index middle_leaf = first_leaf + span / 2;
    if (middle_leaf >= tree_.leaf_count) {
      split(first_leaf, span / 2);
      return;
    }
    const std::span<SortEntry> entries(entries_ + first_leaf * tree_width,
                                       entries_ + std::min(tree_.rows, (first_leaf + span) * tree_width));
    const bool is_worth_tasks = std::ssize(entries) > task_entries;
    if (is_worth_tasks && !progress_.advance()) return;
    const Index axis = widest_axis(entries);
    // Measured from a typical point, 32 bits tell even float64 values far from the origin apart.
    const T origin = median_of(coordinate(entries.front(), axis), coordinate(entries[entries.size() / 2], axis),
                               coordinate(entries.back(), axis));
    const auto set_keys = [&](Index begin, Index end) {
      for (SortEntry& entry : entries.subspan(begin, end - begin)) {
        entry = SortEntry{sort_key(coordinate(entry, axis) - origin)} << 32 | row_of(entry);
      }
    };
    is_worth_tasks ? parallel_blocks(std::ssize(entries), task_entries, set_keys) : set_keys(0, std::ssize(entries));

    SortEntry* middle = entries_ + middle_leaf * tree_width;
    select(entries.data(), middle, entries.data() + entries.size());
    host_data<std::int32_t>(tree_.split_axes)[middle_leaf] = static_cast<std::int32_t>(axis);
    host_data<T>(tree_.split_values)[middle_leaf] = coordinate(*middle, axis);

    const auto split_half = [&](Index half) { split(half == 0 ? first_leaf : middle_leaf, span / 2); };
    if (is_worth_tasks) {
      parallel_for(2, [&](Index half) {
        split_half(half);
        const Index rows = half == 0 ? middle - entries.data() : entries.data() + entries.size() - middle;
        if (rows <= task_entries) progress_.advance(rows);
      });
    } else {
      split_half(0);
      split_half(1);
    }
  }

  // Writes the leaf's row numbers, and its rows of `values` as [col][32].
  void gather_leaf(Index leaf, const T* values, Index cols, T* columns) const {
    auto* rows = host_data<std::uint32_t>(tree_.point_rows);
    for (Index lane = 0, place = leaf * tree_width; lane < tree_width; ++lane, ++place) {
      const bool exists = place < tree_.rows;
      rows[place] = exists ? row_of(entries_[place]) : ~0U;
      for (Index col = 0; col < cols; ++col) {
        columns[col * tree_width + lane] = exists ? values[rows[place] * cols + col] : infinity;
      }
    }
  }

  void fill_nodes() const {
    tree_.for_each_level([&](Index first_node, Index nodes, Index children) {
      parallel_for(nodes, [&](Index i) { fill_node(first_node + i, children - i * tree_width); });
    });
  }

  void fill_node(Index node, Index children) const {
    const Index side = tree_.box_cols * tree_width;
    std::vector<T> rotated_leaf(tree_.is_rotated() ? side : 0);
    T* bounds = host_data<T>(tree_.bounds);
    auto* lowest_rows = host_data<std::uint32_t>(tree_.lowest_rows);
    std::fill_n(bounds + node * 2 * side, 2 * side, infinity);
    std::fill_n(lowest_rows + node * tree_width, tree_width, ~0U);

    for (Index lane = 0; lane < std::min<Index>(children, tree_width); ++lane) {
      const Index child = node * tree_width + 1 + lane;
      const Index leaf = child - tree_.first_leaf;
      const T* lows = leaf >= 0 ? host_data<T>(tree_.leaves) + leaf * side : bounds + child * 2 * side;
      if (leaf >= 0 && tree_.is_rotated()) {
        gather_leaf(leaf, coordinates_, tree_.box_cols, rotated_leaf.data());
        lows = rotated_leaf.data();
      }
      const T* highs = leaf >= 0 ? lows : lows + side;
      const std::uint32_t* rows =
          leaf >= 0 ? host_data<std::uint32_t>(tree_.point_rows) + leaf * tree_width : lowest_rows + child * tree_width;
      const Index count = std::find(rows, rows + tree_width, ~0U) - rows;
      lowest_rows[node * tree_width + lane] = std::ranges::min(std::span(rows, count));
      for (Index at = 0; at < side; at += tree_width) {
        bounds[node * 2 * side + at + lane] = std::ranges::min(std::span(lows + at, count));
        bounds[node * 2 * side + side + at + lane] = std::ranges::max(std::span(highs + at, count));
      }
    }
  }

  static constexpr Index task_entries = 16384;
  static constexpr T infinity = std::numeric_limits<T>::infinity();

  const Tree& tree_;
  const AxisWeights& weights_;
  TaskProgress& progress_;
  const T* points_;
  T* coordinates_;  // The points to split. Rotated ones borrow the leaves' memory until the boxes are known.
  Matrix storage_;
  SortEntry* entries_;
};

}  // namespace

void build_on_cpu(const Matrix& points, const Tree& tree, const AxisWeights& weights, TaskProgress& progress) {
  with_real_type(points.dtype(), [&]<class T>() { TreeBuilder<T>(points, tree, weights, progress).build(); });
}

}  // namespace tandem
