// Unites the query's component with those of the labelled rows within the limit. walker-inl.h describes the hooks.
// Include this file after <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_COLLECTORS_JOIN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_COLLECTORS_JOIN_INL_H
#undef TANDEM_NEIGHBORS_CPU_COLLECTORS_JOIN_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_COLLECTORS_JOIN_INL_H
#endif

#include "neighbors/cpu/collectors/ranges-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
class JoinWithin {
 public:
  JoinWithin(const Tree& tree, const SearchBlock& block)
      : block_(block),
        labels_(tree, block.values),
        parents_(host_data<std::uint32_t>(block.parents)),
        limit_(static_cast<T>(block.limit)) {}

  void start(Index query) { own_ = *labels_.values(own_row_of(block_, query)); }
  T worst() const { return limit_; }

  HWY_INLINE std::uint32_t wanted_boxes(Index node, std::uint32_t near) const {
    const std::int32_t* const least = labels_.least_in(node);
    const std::uint32_t uniform = near & equal_lanes(least, labels_.greatest_in(node));
    if (uniform == 0) return near;
    std::uint32_t joined = uniform & (lanes_labelled(least, own_) | lanes_labelled(least, -1));
    for (std::uint32_t others = uniform & ~joined; others != 0; others &= others - 1) {
      if (Forest::are_united(parents_, least[std::countr_zero(others)], own_)) joined |= others & -others;
    }
    return near & ~joined;
  }

  HWY_INLINE void offer(const Leaf<T>& leaf) {
    const std::int32_t* const labels = labels_.values(leaf.first_place);
    std::uint32_t near = leaf.within(limit_);
    if (near != 0) near &= ~lanes_labelled(labels, own_);
    for (; near != 0; near &= near - 1) {
      if (const std::int32_t label = labels[std::countr_zero(near)]; label >= 0) Forest::unite(parents_, label, own_);
    }
  }

  void finish() {}

 private:
  const SearchBlock& block_;
  Ranged<std::int32_t> labels_;
  std::uint32_t* parents_;
  T limit_;
  std::int32_t own_ = 0;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
