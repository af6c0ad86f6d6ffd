// What the collectors read of values with ranges (query/ranges.h). Include this file after <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_COLLECTORS_RANGES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_COLLECTORS_RANGES_INL_H
#undef TANDEM_NEIGHBORS_CPU_COLLECTORS_RANGES_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_COLLECTORS_RANGES_INL_H
#endif

#include "matrix/item_kernels.h"
#include "neighbors/cpu/collectors/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

struct Forest : HostItem {
#include "neighbors/query/forest.cl"
};

template <class Value>
class Ranged {
 public:
  Ranged(const Tree& tree, const Matrix& entries)
      : values_(host_data<Value>(entries)), ranges_(values_ + tree.point_rows.size()) {}

  const Value* values(Index first_place) const { return values_ + first_place; }
  // These have an entry for each of the node's boxes.
  const Value* least_in(Index node) const { return ranges_ + 2 * node * tree_width; }
  const Value* greatest_in(Index node) const { return least_in(node) + tree_width; }

 private:
  const Value* values_;
  const Value* ranges_;
};

// A bit for each of 32 labels that equals `label`.
HWY_INLINE std::uint32_t lanes_labelled(const std::int32_t* labels, std::int32_t label) {
  std::uint32_t bits = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < tree_width; lane += lanes<std::int32_t>) {
    bits |= bits_of<std::int32_t>(hn::Eq(load(labels + lane), splat(label))) << lane;
  }
  return bits;
}

HWY_INLINE std::uint32_t equal_lanes(const std::int32_t* labels, const std::int32_t* others) {
  std::uint32_t bits = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < tree_width; lane += lanes<std::int32_t>) {
    bits |= bits_of<std::int32_t>(hn::Eq(load(labels + lane), load(others + lane))) << lane;
  }
  return bits;
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
