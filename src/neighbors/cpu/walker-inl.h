// Walks the tree for one query after another, and hands what it meets to a collector. Include this file after
// <hwy/foreach_target.h>.
//
//   start(query)
//   worst()                      the greatest key that is still of use
//   finish()                     stores the answer
//
// A collector whose worst key falls is taken to the nearest box that is left. It leaves out rows itself, and has:
//   admits(key, row)             whether that pair would get in
//   offer(key, row)              with wanted(), how many of one leaf's least keys can get in; or else offer(leaf)
//   raise_boxes(node, keys)      optional. Raises the least keys of a node's boxes by what else it knows of them.
// Any other is taken to the boxes in the order of their places, and has:
//   offer(leaf)
//   offer_whole_box(box)         optional. Returns whether it was taken; if not, the box is visited next.
//   wanted_boxes(node, near)     optional. Those of a node's near boxes that may hold anything of use, as bits.
//   still_wants_box(node, lane)  optional. The same for one box, just before its visit.
//   is_done()                    optional. Whether the walk may stop.

#if defined(TANDEM_NEIGHBORS_CPU_WALKER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_WALKER_INL_H
#undef TANDEM_NEIGHBORS_CPU_WALKER_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_WALKER_INL_H
#endif

#include <numeric>

#include "neighbors/cpu/collectors/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T, KeyKind kind, class Collector>
class Walker {
 public:
  Walker(const Tree& tree, const SearchBlock& block, Collector collector)
      : tree_(tree),
        block_(block),
        measurer_(block.metric, tree.cols),
        box_measurer_(block.metric, tree.box_cols),
        slack_(tree.cols, dtype_of<T>),
        leaves_(host_data<T>(tree.leaves)),
        bounds_(host_data<T>(tree.bounds)),
        point_rows_(host_data<std::uint32_t>(tree.point_rows)),
        lowest_rows_(host_data<std::uint32_t>(tree.lowest_rows)),
        queries_(host_data<T>(block.queries)),
        takes_whole_boxes_(block.takes_whole_boxes(tree)),
        collector_(std::move(collector)) {}

  void search(QueryNumbers queries) {
    const int root_shift = tree_.root_shift();
    for (std::size_t i = 0; i < queries.size(); ++i) {
      if (i + 2 < queries.size()) __builtin_prefetch(queries_ + queries[i + 2] * tree_.cols);
      query_ = queries_ + queries[i] * tree_.cols;
      if (tree_.is_rotated()) rotate_query();
      collector_.start(queries[i]);
      if constexpr (!narrows) skip_for(queries[i]);
      is_settled_ = false;
      if (!tree_.is_split()) {
        for (Index leaf = first_place_ / tree_width; leaf < tree_.leaf_count && !is_done(); ++leaf) visit_leaf(leaf);
      } else if constexpr (narrows) {
        visit_nearest_first(0);
      } else {
        visit_in_order(0, 0, root_shift);
      }
      collector_.finish();
    }
  }

 private:
  static constexpr int vectors = vectors_across<T>;
  static constexpr bool narrows = requires(Collector& collector) { collector.admits(T{}, no_row); };

  void rotate_query() {
    rotate_on_cpu(tree_, query_, 1, rotated_.data());
    const T squares = std::inner_product(rotated_.data(), rotated_.data() + tree_.box_cols, rotated_.data(), T{0});
    near_allowance_ = static_cast<T>(slack_.near.margin * squares + slack_.near.floor);
    far_allowance_ = static_cast<T>(slack_.far.margin * squares + slack_.far.floor);
  }

  void skip_for(Index query) {
    const std::uint32_t own = own_row_of(block_, query);  // no_row + 1 is 0.
    const Skip skip = own == no_row ? Skip::nothing : block_.skip;
    first_place_ = skip == Skip::places_up_to_own ? own + 1 : 0;
    first_skipped_row_ = skip == Skip::own_row ? own : 0;
    skipped_rows_ = skip == Skip::rows_up_to_own ? own + 1 : static_cast<std::uint32_t>(skip == Skip::own_row);
  }

  const T* bounds_of(Index node) const { return bounds_ + node * tree_.bounds.cols(); }

  HWY_INLINE void measure_children(Index node, Vector<T> (&min_keys)[vectors]) const {
    const bool is_rotated = tree_.is_rotated();
    box_measurer_.of_node(is_rotated ? rotated_.data() : query_, bounds_of(node), min_keys);
    if (!is_rotated) return;
#pragma GCC unroll 8
    for (Vector<T>& min_key : min_keys) {
      const Vector<T> near = hn::MulSub(min_key, splat(static_cast<T>(slack_.near.shrink)), splat(near_allowance_));
      const Vector<T> far = hn::MulSub(min_key, splat(static_cast<T>(slack_.far.shrink)), splat(far_allowance_));
      min_key = hn::Max(hn::Max(near, far), splat<T>(0));
    }
  }

  // Visits the children nearest first, for as long as they may hold a row that the collector wants.
  void visit_nearest_first(Index node) {
    Vector<T> min_keys[vectors];
    measure_children(node, min_keys);
    if constexpr (requires { collector_.raise_boxes(node, min_keys); }) collector_.raise_boxes(node, min_keys);
    // Once the first node of leaves is done the worst key hardly falls, so order no longer repays its cost.
    const bool has_leaves = node * tree_width + 1 >= tree_.first_leaf;
    if (has_leaves && std::exchange(is_settled_, true)) {
      visit_leaves(node, min_keys);
      return;
    }
    while (true) {
      const Vector<T> least = least_of<T>(min_keys);
      const T nearest = hn::GetLane(least);
      if (nearest > collector_.worst()) return;

      std::uint32_t children = 0;
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) {
        const auto is_nearest = hn::Eq(min_keys[v], least);
        children |= bits_of<T>(is_nearest) << v * lanes<T>;
        min_keys[v] = hn::IfThenElse(is_nearest, splat(std::numeric_limits<T>::infinity()), min_keys[v]);
      }
      for (; children != 0; children &= children - 1) {
        const Index box = node * tree_width + std::countr_zero(children);
        if (nearest >= collector_.worst() && !collector_.admits(nearest, lowest_rows_[box])) continue;
        box + 1 < tree_.first_leaf ? visit_nearest_first(box + 1) : visit_leaf(box + 1 - tree_.first_leaf);
      }
    }
  }

  HWY_INLINE void visit_leaves(Index node, const Vector<T> (&min_keys)[vectors]) {
    T values[tree_width];
    for (std::uint32_t near = lanes_within<T>(min_keys, collector_.worst(), values); near != 0; near &= near - 1) {
      const int lane = std::countr_zero(near);
      const Index box = node * tree_width + lane;
      if (values[lane] >= collector_.worst() && !collector_.admits(values[lane], lowest_rows_[box])) continue;
      visit_leaf(box + 1 - tree_.first_leaf);
    }
  }

  // The node's places start at `first`, and each child spans 2^shift of them.
  void visit_in_order(Index node, Index first, int shift) {
    Vector<T> keys[vectors];
    measure_children(node, keys);
    T min_keys[tree_width];
    std::uint32_t near = lanes_within<T>(keys, collector_.worst(), min_keys);
    if (first_place_ > first)
      near &= static_cast<std::uint32_t>(~std::uint64_t{0} << ((first_place_ - first) >> shift));
    if constexpr (requires { collector_.wanted_boxes(node, near); }) near = collector_.wanted_boxes(node, near);

    T max_keys[tree_width];
    const bool offers_boxes = wants_whole_boxes && takes_whole_boxes_ && std::popcount(near) >= fewest_for_whole_boxes;
    if (offers_boxes) {
      box_measurer_.across_node(query_, bounds_of(node), keys);
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) store(keys[v], max_keys + v * lanes<T>);
    }
    for (; near != 0 && !is_done(); near &= near - 1) {
      const int lane = std::countr_zero(near);
      if constexpr (requires { collector_.still_wants_box(node, lane); }) {
        if (!collector_.still_wants_box(node, lane)) continue;
      }
      const Index begin = first + (Index{lane} << shift);
      if constexpr (wants_whole_boxes) {
        const Index end = std::min(begin + (Index{1} << shift), tree_.rows);
        if (offers_boxes &&
            collector_.offer_whole_box({min_keys[lane], max_keys[lane], std::max(begin, first_place_), end}))
          continue;
      }
      shift == leaf_shift ? visit_leaf(begin / tree_width)
                          : visit_in_order(node * tree_width + 1 + lane, begin, shift - leaf_shift);
    }
  }

  // A bit for each of a leaf's points that the query does not leave out.
  HWY_INLINE std::uint32_t wanted_from(Index first) const {
    if (first_place_ > first) return static_cast<std::uint32_t>(~std::uint64_t{0} << (first_place_ - first));
    if (skipped_rows_ == 0) return ~0U;
    using Row = std::uint32_t;
    std::uint32_t skipped = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < tree_width; lane += lanes<Row>) {
      const Vector<Row> offsets = load(point_rows_ + first + lane) - splat(first_skipped_row_);
      skipped |= bits_of<Row>(hn::Lt(offsets, splat(skipped_rows_))) << lane;
    }
    return ~skipped;
  }

  HWY_INLINE void visit_leaf(Index number) {
    Leaf<T> leaf;  // NOLINT(cppcoreguidelines-pro-type-member-init): each member is set before it is read.
    leaf.first_place = number * tree_width;
    measurer_.of_leaf(query_, leaves_ + leaf.first_place * tree_.cols, leaf.keys, collector_.worst());
    if constexpr (requires { collector_.offer(leaf); }) {
      leaf.wanted = narrows ? ~0U : wanted_from(leaf.first_place);
      collector_.offer(leaf);
    } else {
      offer_near<T, vectors>(collector_, leaf.keys, point_rows_ + leaf.first_place);
    }
  }

  bool is_done() const {
    if constexpr (requires { collector_.is_done(); }) return collector_.is_done();
    return false;
  }

  static constexpr bool wants_whole_boxes = requires(Collector& collector) { collector.offer_whole_box(Box<T>{}); };

  const Tree& tree_;
  const SearchBlock& block_;
  Measurer<T, kind> measurer_, box_measurer_;
  RotationSlack slack_;
  const T* leaves_;
  const T* bounds_;
  const std::uint32_t* point_rows_;
  const std::uint32_t* lowest_rows_;
  const T* queries_;
  const T* query_ = nullptr;
  std::array<T, most_rotated_cols> rotated_{};
  T near_allowance_ = 0, far_allowance_ = 0;
  // The query leaves out the places before the first, and a run of rows.
  Index first_place_ = 0;
  std::uint32_t first_skipped_row_ = 0, skipped_rows_ = 0;
  bool takes_whole_boxes_;
  Collector collector_;
  bool is_settled_ = false;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
