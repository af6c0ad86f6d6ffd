// Finds the least and the greatest label within the limit. walker-inl.h describes the hooks. Include this file after
// <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_COLLECTORS_LABEL_RANGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_COLLECTORS_LABEL_RANGE_INL_H
#undef TANDEM_NEIGHBORS_CPU_COLLECTORS_LABEL_RANGE_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_COLLECTORS_LABEL_RANGE_INL_H
#endif

#include "neighbors/cpu/collectors/ranges-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
class LabelRange {
 public:
  LabelRange(const Tree& tree, const SearchBlock& block)
      : block_(block), labels_(tree, block.values), answers_(host_data<Index>(block.found.indices)) {}

  void start(Index query) {
    query_ = query;
    limit_ = limit_of<T>(block_, query);
    least_ = no_label;
    greatest_ = -no_label;
  }

  T worst() const { return limit_; }

  HWY_INLINE bool still_wants_box(Index node, int lane) const {
    const Index least = labels_.least_in(node)[lane];
    return least >= 0 && (least < least_ || labels_.greatest_in(node)[lane] > greatest_);
  }

  HWY_INLINE void offer(const Leaf<T>& leaf) {
    for (std::uint32_t near = leaf.within(limit_); near != 0; near &= near - 1) {
      const Index label = *labels_.values(leaf.first_place + std::countr_zero(near));
      if (label < 0) continue;
      least_ = std::min(least_, label);
      greatest_ = std::max(greatest_, label);
    }
  }

  void finish() {
    answers_[2 * query_] = least_;
    answers_[2 * query_ + 1] = -greatest_;
  }

 private:
  const SearchBlock& block_;
  Ranged<Index> labels_;
  Index* answers_;
  Index query_ = 0;
  Index least_ = 0, greatest_ = 0;
  T limit_ = 0;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
