// The tree walk on vectors, with each collector.

#include "core/dispatch.h"
#include "matrix/item_kernels.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/walk.cpp"
#include <hwy/foreach_target.h>

#include "neighbors/cpu/collectors/bins-inl.h"
#include "neighbors/cpu/collectors/count-inl.h"
#include "neighbors/cpu/collectors/join-inl.h"
#include "neighbors/cpu/collectors/label_range-inl.h"
#include "neighbors/cpu/collectors/list-inl.h"
#include "neighbors/cpu/collectors/nearest-inl.h"
#include "neighbors/cpu/collectors/nearest_outside-inl.h"
#include "neighbors/cpu/walker-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

template <class T, class Collector>
void walk_with(const Collector& collector, const Tree& tree, const SearchBlock& block, QueryNumbers queries) {
  with_key_kind(block.metric,
                [&]<KeyKind kind>() HWY_ATTR { Walker<T, kind, Collector>(tree, block, collector).search(queries); });
}

template <class T>
void walk_as(const Tree& tree, const SearchBlock& block, QueryNumbers queries) {
  switch (block.collector) {
    case Collector::count: return walk_with<T>(CountWithin<T>(tree, block), tree, block, queries);
    case Collector::bins: return walk_with<T>(SumInBins<T>(tree, block), tree, block, queries);
    case Collector::list: return walk_with<T>(ListWithin<T>(tree, block), tree, block, queries);
    case Collector::label_range: return walk_with<T>(LabelRange<T>(tree, block), tree, block, queries);
    case Collector::join: return walk_with<T>(JoinWithin<T>(tree, block), tree, block, queries);
    case Collector::nearest_outside: return walk_with<T>(NearestOutside<T>(tree, block), tree, block, queries);
    case Collector::nearest:
      return block.found.indices.cols() > SortedLanes<T>::capacity
                 ? walk_with<T>(Best<T>(block), tree, block, queries)
                 : walk_with<T>(Best<T, SortedLanes<T>>(block), tree, block, queries);
  }
}

}  // namespace

void walk(const Tree& tree, const SearchBlock& block, QueryNumbers queries) {
  with_real_type(tree.leaves.dtype(), [&]<class T>() HWY_ATTR { walk_as<T>(tree, block, queries); });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(walk);

void walk_on_cpu(const Tree& tree, const SearchBlock& block, QueryNumbers queries) {
  HWY_DYNAMIC_DISPATCH(walk)(tree, block, queries);
}

}  // namespace tandem
#endif
