// What a tree's own points learn from the leaves beside them, without a walk. See SearchBackend.

#include "core/dispatch.h"
#include "matrix/item_kernels.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/nearby.cpp"
#include <hwy/foreach_target.h>

#include "neighbors/cpu/collectors/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

struct Anchors : HostItem {
#include "neighbors/query/anchors.cl"
};

template <class T, KeyKind kind>
class Nearby {
 public:
  explicit Nearby(const OwnPoints& points)
      : points_(points),
        cols_(points.tree.cols),
        measurer_(points.metric, cols_),
        leaves_(host_data<T>(points.tree.leaves)),
        query_(cols_) {}

  void measure_to_anchors(Index leaf, T* keys) {
    const auto first = static_cast<std::uint32_t>(leaf * tree_width);
    T values[tree_width];
    Leaf<T> measured;  // NOLINT(cppcoreguidelines-pro-type-member-init): the keys are set before they are read.
    for (const std::uint32_t anchor : {Anchors::anchor_of(first), first}) {
      take_query(anchor);
      measurer_.of_leaf(query_.data(), leaves_ + first * cols_, measured.keys);
      lanes_within<T>(measured.keys, 0, values);
      if (anchor != first || first == 0) keys[first] = values[0];
    }
    std::copy(values + 1, values + std::min<Index>(tree_width, points_.tree.rows - first), keys + first + 1);
  }

  bool is_crowded(Index place, T limit, Index enough) {
    take_query(place);
    Index count = 0;
    Leaf<T> measured;  // NOLINT(cppcoreguidelines-pro-type-member-init): the keys are set before they are read.
    measured.wanted = ~0U;
    for (int i = 0; i < home_leaves_for(enough) && count < enough; ++i) {
      const Index leaf = (place / tree_width) ^ i;
      if (leaf >= points_.tree.leaf_count) continue;
      measurer_.of_leaf(query_.data(), leaves_ + leaf * tree_width * cols_, measured.keys, limit);
      count += std::popcount(measured.within(limit));
    }
    return count >= enough;
  }

 private:
  void take_query(Index place) {
    const T* const from = leaves_ + place / tree_width * cols_ * tree_width + place % tree_width;
    for (Index col = 0; col < cols_; ++col) query_[col] = from[col * tree_width];
    if (points_.swaps_last_columns) std::swap(query_[cols_ - 2], query_[cols_ - 1]);
  }

  const OwnPoints& points_;
  Index cols_;
  Measurer<T, kind> measurer_;
  const T* leaves_;
  std::vector<T> query_;
};

template <class Body>
void with_nearby(const OwnPoints& points, const Body& body) {
  with_real_type(points.tree.leaves.dtype(), [&]<class T>() HWY_ATTR {
    with_key_kind(points.metric, [&]<KeyKind kind>() HWY_ATTR { body(Nearby<T, kind>(points)); });
  });
}

}  // namespace

void measure_some_to_anchors(const OwnPoints& points, Index first_leaf, Index end_leaf, const Matrix& keys) {
  with_nearby(points, [&]<class T, KeyKind kind>(Nearby<T, kind> nearby) HWY_ATTR {
    for (Index leaf = first_leaf; leaf < end_leaf; ++leaf) nearby.measure_to_anchors(leaf, host_data<T>(keys));
  });
}

void find_some_crowded(const OwnPoints& points, Index begin, Index end, double limit, Index enough, int* flags) {
  with_nearby(points, [&]<class T, KeyKind kind>(Nearby<T, kind> nearby) HWY_ATTR {
    for (Index place = begin; place < end; ++place)
      flags[place] = nearby.is_crowded(place, static_cast<T>(limit), enough);
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(measure_some_to_anchors);
HWY_EXPORT(find_some_crowded);

void measure_to_anchors_on_cpu(const OwnPoints& points, const Matrix& keys) {
  parallel_blocks(points.tree.leaf_count, 256, [&](Index begin, Index end) {
    HWY_DYNAMIC_DISPATCH(measure_some_to_anchors)(points, begin, end, keys);
  });
}

void find_crowded_on_cpu(const OwnPoints& points, double limit, Index enough, const Matrix& flags) {
  parallel_blocks(points.tree.rows, 2048, [&](Index begin, Index end) {
    HWY_DYNAMIC_DISPATCH(find_some_crowded)(points, begin, end, limit, enough, host_data<int>(flags));
  });
}

}  // namespace tandem
#endif
