// Counts the rows within the limit, or sums their values. walker-inl.h describes the hooks. Include this file after
// <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_COLLECTORS_COUNT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_COLLECTORS_COUNT_INL_H
#undef TANDEM_NEIGHBORS_CPU_COLLECTORS_COUNT_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_COLLECTORS_COUNT_INL_H
#endif

#include "neighbors/cpu/collectors/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
class CountWithin {
 public:
  CountWithin(const Tree& /*tree*/, const SearchBlock& block)
      : block_(block),
        counts_(host_data<Index>(block.found.indices)),
        running_sums_(host_data<Index>(block.values)),
        enough_(block.enough) {}

  void start(Index query) {
    query_ = query;
    limit_ = limit_of<T>(block_, query);
    count_ = 0;
    __builtin_prefetch(counts_ + query, 1);
  }

  T worst() const { return limit_; }
  HWY_INLINE void offer(const Leaf<T>& leaf) {
    count_ += sum_of_points(running_sums_, leaf.first_place, leaf.within(limit_));
  }

  HWY_INLINE bool offer_whole_box(const Box<T>& box) {
    if (box.max_key <= limit_) count_ += sum_of_box(running_sums_, box);
    return box.max_key <= limit_;
  }

  bool is_done() const { return count_ >= enough_; }
  void finish() { counts_[query_] = count_; }

 private:
  const SearchBlock& block_;
  Index* counts_;
  const Index* running_sums_;
  Index enough_;
  Index query_ = 0;
  Index count_ = 0;
  T limit_ = 0;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
