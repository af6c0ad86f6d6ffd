// Counts the rows in each bin of keys, or sums their values. walker-inl.h describes the hooks. Include this file after
// <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_COLLECTORS_BINS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_COLLECTORS_BINS_INL_H
#undef TANDEM_NEIGHBORS_CPU_COLLECTORS_BINS_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_COLLECTORS_BINS_INL_H
#endif

#include "neighbors/cpu/collectors/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
class SumInBins {
 public:
  SumInBins(const Tree& /*tree*/, const SearchBlock& block)
      : bins_(static_cast<int>(block.edges.cols())),
        running_sums_(host_data<Index>(block.values)),
        answers_(host_data<Index>(block.found.indices)) {
    edges_.fill(std::numeric_limits<T>::infinity());
    std::ranges::copy(block.edges.values<T>(), edges_.begin());
  }

  void start(Index query) {
    sums_ = answers_ + query * bins_;
    std::fill_n(sums_, bins_, 0);
    declined_end_ = 0;
  }

  T worst() const { return edges_[bins_ - 1]; }

  // Peels the leaf from the outside, one shell at a time. A leaf is small beside its distance, so there are few.
  HWY_INLINE void offer(const Leaf<T>& leaf) {
    int bin = leaf.first_place < declined_end_ ? declined_bin_ : bins_ - 1;
    for (std::uint32_t inside = leaf.within(edges_[bin]); inside != 0; --bin) {
      const std::uint32_t deeper = bin > 0 ? leaf.within(edges_[bin - 1]) : 0;
      sums_[bin] += sum_of_points(running_sums_, leaf.first_place, inside & ~deeper);
      inside = deeper;
    }
  }

  HWY_INLINE bool offer_whole_box(const Box<T>& box) {
    const int bin = bin_of(box.max_key);
    const bool is_in_one_bin = bin < bins_ && (bin == 0 || box.min_key > edges_[bin - 1]);
    if (is_in_one_bin) {
      sums_[bin] += sum_of_box(running_sums_, box);
    } else {
      declined_end_ = box.end;
      declined_bin_ = std::min(bin, bins_ - 1);
    }
    return is_in_one_bin;
  }

  void finish() {}

 private:
  HWY_INLINE int bin_of(T key) const {
    std::size_t below = 0;
#pragma GCC unroll 8
    for (int v = 0; v < vectors_across<T>; ++v)
      below += hn::CountTrue(Tag<T>(), hn::Lt(load(&edges_[v * lanes<T>]), splat(key)));
    return static_cast<int>(below);
  }

  int bins_;
  std::array<T, most_edges> edges_;
  const Index* running_sums_;
  Index* answers_;
  Index* sums_ = nullptr;
  // The last box that was declined. The leaves before its end lie inside it, and have no point in a higher bin.
  Index declined_end_ = 0;
  int declined_bin_ = 0;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
