// Keys of points and least keys of boxes, as SearchBackend defines them. A vector holds one column of several points or
// boxes. Include this file after <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_KEYS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_KEYS_INL_H
#undef TANDEM_NEIGHBORS_CPU_KEYS_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_KEYS_INL_H
#endif

#include "core/simd-inl.h"
#include "matrix/matrix.h"
#include "neighbors/cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
constexpr int vectors_across = tree_width / lanes<T>;

// Measures a query against a leaf or a node.
template <class T, KeyKind kind>
class Measurer {
 public:
  using Keys = Vector<T>[vectors_across<T>];
  static constexpr bool is_euclidean = kind == KeyKind::euclidean;

  Measurer(const KernelMetric& metric, Index cols)
      : norm_(metric.norm), periods_(host_data<T>(metric.periods)), cols_(cols) {}

  HWY_INLINE void of_leaf(const T* query, const T* points, Keys& keys) const {
    accumulate(keys, [&](Index col, Index at) HWY_ATTR {
      const Vector<T> gap = splat(query[col]) - load(points + at);
      return is_euclidean || periods_ == nullptr ? gap
                                                 : hn::Min(hn::Abs(gap), hn::Abs(splat(periods_[col]) - hn::Abs(gap)));
    });
  }

  HWY_INLINE void of_node(const T* query, const T* lows, Keys& keys) const {
    const T* highs = lows + cols_ * tree_width;
    accumulate(keys, [&](Index col, Index at) HWY_ATTR {
      const Vector<T> q = splat(query[col]);
      const Vector<T> gap = q - hn::Min(hn::Max(q, load(lows + at)), load(highs + at));
      if (is_euclidean || periods_ == nullptr) return gap;
      // The gap across the periodic boundary is least where the direct gap is closest to a period.
      const Vector<T> period = splat(periods_[col]);
      const Vector<T> farthest = hn::Max(hn::Abs(q - load(lows + at)), hn::Abs(q - load(highs + at)));
      return hn::Min(hn::Abs(gap), hn::Max(hn::Max(period - farthest, hn::Abs(gap) - period), splat<T>(0)));
    });
  }

 private:
  HWY_INLINE Vector<T> capped(Vector<T> gap, Index col) const {
    if (kind != KeyKind::with_codes || periods_[col] > 0) return gap;
    // Absent points and boxes must stay at infinity.
    const auto is_present = hn::Lt(gap, splat(std::numeric_limits<T>::infinity()));
    return hn::IfThenElse(is_present, hn::Min(gap, splat(-periods_[col])), gap);
  }

  template <class Gap>
  HWY_INLINE void accumulate(Keys& keys, const Gap& gap_at) const {
#pragma GCC unroll 32
    for (Vector<T>& key : keys) key = splat<T>(0);
    for (Index col = 0; col < cols_; ++col) {
#pragma GCC unroll 8
      for (int v = 0; v < vectors_across<T>; ++v) {
        const Vector<T> gap = capped(gap_at(col, col * tree_width + v * lanes<T>), col);
        if (is_euclidean || norm_ == Norm::squared_l2) {
          keys[v] = fused<T>(gap, gap, keys[v]);
        } else {
          keys[v] = norm_ == Norm::l1 ? keys[v] + hn::Abs(gap) : hn::Max(keys[v], hn::Abs(gap));
        }
      }
    }
  }

  Norm norm_;
  const T* periods_;
  Index cols_;
};

// The least of the keys, in every lane.
template <class T, int vectors>
HWY_INLINE Vector<T> least_of(const Vector<T> (&keys)[vectors]) {
  Vector<T> least = keys[0];
#pragma GCC unroll 8
  for (int v = 1; v < vectors; ++v) least = hn::Min(least, keys[v]);
  return hn::MinOfLanes(Tag<T>(), least);
}

// Stores the keys in `values`, and returns a bit for each that is within the limit.
template <class T, int vectors>
HWY_INLINE std::uint32_t lanes_within(const Vector<T> (&keys)[vectors], T limit, T* values) {
  std::uint32_t within = 0;
#pragma GCC unroll 8
  for (int v = 0; v < vectors; ++v) {
    store(keys[v], values + v * lanes<T>);
    within |= bits_of<T>(hn::Le(keys[v], splat(limit))) << v * lanes<T>;
  }
  return within;
}

// A bit for each key that has fewer than `wanted` below it.
template <class T, int vectors>
HWY_INLINE std::uint32_t lanes_among_least(const Vector<T> (&keys)[vectors], const T* values, std::uint32_t near,
                                           Index wanted) {
  using Count = hwy::MakeSigned<T>;
  Vector<Count> below[vectors];
#pragma GCC unroll 8
  for (Vector<Count>& count : below) count = splat<Count>(0);
  for (; near != 0; near &= near - 1) {
    const Vector<T> other = splat(values[std::countr_zero(near)]);
#pragma GCC unroll 8
    for (int v = 0; v < vectors; ++v) {
      below[v] = below[v] - hn::VecFromMask(Tag<Count>(), hn::RebindMask(Tag<Count>(), hn::Lt(other, keys[v])));
    }
  }
  std::uint32_t least = 0;
#pragma GCC unroll 8
  for (int v = 0; v < vectors; ++v) least |= bits_of<Count>(hn::Lt(below[v], splat<Count>(wanted))) << v * lanes<T>;
  return least;
}

// Offers the collector those keys that it may want.
template <class T, int vectors, class Collector>
HWY_INLINE void offer_near(Collector& collector, const Vector<T> (&keys)[vectors], const std::uint32_t* rows) {
  Vector<T> least = keys[0];
#pragma GCC unroll 8
  for (int v = 1; v < vectors; ++v) least = hn::Min(least, keys[v]);
  if (hn::AllFalse(Tag<T>(), hn::Le(least, splat(collector.worst())))) return;

  T values[vectors * lanes<T>];
  std::uint32_t near = lanes_within<T>(keys, collector.worst(), values);
  // Comparisons run side by side, but each insertion waits for the one before.
  if (std::popcount(near) > collector.wanted() + 2)
    near &= lanes_among_least<T>(keys, values, near, collector.wanted());
  for (; near != 0; near &= near - 1) collector.offer(values[std::countr_zero(near)], rows[std::countr_zero(near)]);
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
