// Finds the nearest row outside the query's component, by mutual reachability. walker-inl.h describes the hooks. Include
// this file after <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_COLLECTORS_NEAREST_OUTSIDE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_COLLECTORS_NEAREST_OUTSIDE_INL_H
#undef TANDEM_NEIGHBORS_CPU_COLLECTORS_NEAREST_OUTSIDE_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_COLLECTORS_NEAREST_OUTSIDE_INL_H
#endif

#include "neighbors/cpu/collectors/ranges-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
class NearestOutside {
 public:
  NearestOutside(const Tree& tree, const SearchBlock& block)
      : block_(block),
        labels_(tree, block.values),
        core_keys_(tree, block.core_keys),
        point_rows_(host_data<std::uint32_t>(tree.point_rows)),
        bounds_(host_data<std::uint32_t>(block.component_bounds)),
        places_(host_data<Index>(block.found.indices)),
        keys_(host_data<T>(block.found.distances)) {}

  void start(Index query) {
    const std::uint32_t place = own_row_of(block_, query);
    query_ = query;
    own_ = *labels_.values(place);
    core_key_ = *core_keys_.values(place);
    const T bound = Words::real_from_words(Forest::load_relaxed(bounds_ + own_), ~0U);
    worst_ = std::min(bound * static_cast<T>(block_.limit), std::numeric_limits<T>::max());
    row_ = no_row;
    place_ = -1;
  }

  T worst() const { return worst_; }
  bool admits(T key, std::uint32_t row) const { return key < worst_ || (key == worst_ && row < row_); }

  HWY_INLINE void raise_boxes(Index node, Vector<T> (&min_keys)[vectors_across<T>]) const {
    const std::uint32_t inside =
        lanes_labelled(labels_.least_in(node), own_) & lanes_labelled(labels_.greatest_in(node), own_);
#pragma GCC unroll 8
    for (int v = 0; v < vectors_across<T>; ++v) {
      const std::uint64_t bits = inside >> v * lanes<T>;
      const auto is_inside = hn::LoadMaskBits(Tag<T>(), reinterpret_cast<const std::uint8_t*>(&bits));
      min_keys[v] = hn::IfThenElse(is_inside, splat(std::numeric_limits<T>::infinity()),
                                   raised(min_keys[v], core_keys_.least_in(node) + v * lanes<T>));
    }
  }

  HWY_INLINE void offer(Leaf<T>& leaf) {
#pragma GCC unroll 8
    for (int v = 0; v < vectors_across<T>; ++v) {
      leaf.keys[v] = raised(leaf.keys[v], core_keys_.values(leaf.first_place) + v * lanes<T>);
    }
    T keys[tree_width];
    std::uint32_t near = lanes_within<T>(leaf.keys, worst_, keys);
    if (near != 0) near &= ~lanes_labelled(labels_.values(leaf.first_place), own_);
    for (; near != 0; near &= near - 1) {
      const int lane = std::countr_zero(near);
      if (!admits(keys[lane], point_rows_[leaf.first_place + lane])) continue;
      worst_ = keys[lane];
      place_ = leaf.first_place + lane;
      row_ = point_rows_[place_];
    }
  }

  void finish() {
    places_[query_] = place_;
    keys_[query_] = worst_;
    Forest::lower_word(bounds_ + own_, Words::high_bits(worst_));
  }

 private:
  struct Words : HostItem {
    using real = T;
#include "device/dialect/words.cl"
  };

  HWY_INLINE Vector<T> raised(Vector<T> keys, const T* core_keys) const {
    return hn::Max(keys, hn::Max(load(core_keys), splat(core_key_)));
  }

  const SearchBlock& block_;
  Ranged<std::int32_t> labels_;
  Ranged<T> core_keys_;
  const std::uint32_t* point_rows_;
  std::uint32_t* bounds_;
  Index* places_;
  T* keys_;
  Index query_ = 0;
  std::int32_t own_ = 0;
  T core_key_ = 0;
  // The best so far, or the component's bound and no row.
  T worst_ = 0;
  std::uint32_t row_ = no_row;
  Index place_ = -1;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
