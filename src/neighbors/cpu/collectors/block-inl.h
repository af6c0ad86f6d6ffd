// What every collector reads from a SearchBlock. Include this file after <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_COLLECTORS_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_COLLECTORS_BLOCK_INL_H
#undef TANDEM_NEIGHBORS_CPU_COLLECTORS_BLOCK_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_COLLECTORS_BLOCK_INL_H
#endif

#include "neighbors/cpu/keys-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

constexpr std::uint32_t no_row = ~0U;

inline std::uint32_t own_row_of(const SearchBlock& block, Index query) {
  if (block.first_own_row < 0) return no_row;
  return block.first_own_row + (block.numbers.empty() ? query : host_data<std::int32_t>(block.numbers)[query]);
}

template <class T>
T limit_of(const SearchBlock& block, Index query) {
  return block.limits.empty() ? static_cast<T>(block.limit) : host_data<T>(block.limits)[query];
}

// The points of a leaf.
template <class T>
struct Leaf {
  Vector<T> keys[vectors_across<T>];
  Index first_place;
  std::uint32_t wanted;  // A bit for each point that the query does not leave out.

  // A bit for each wanted point whose key is at most `limit`.
  HWY_INLINE std::uint32_t within(T limit) const {
    std::uint32_t bits = 0;
#pragma GCC unroll 8
    for (int v = 0; v < vectors_across<T>; ++v) bits |= bits_of<T>(hn::Le(keys[v], splat(limit))) << v * lanes<T>;
    return bits & wanted;
  }
};

// The places [begin, end), whose keys lie in a range.
template <class T>
struct Box {
  T min_key, max_key;
  Index begin, end;
};

// The sum of the values in a box, or their count if there are no running sums.
template <class T>
HWY_INLINE Index sum_of_box(const Index* running_sums, const Box<T>& box) {
  return running_sums != nullptr ? running_sums[box.end] - running_sums[box.begin] : box.end - box.begin;
}

// The same for the points of a leaf that have a bit in `points`.
HWY_INLINE Index sum_of_points(const Index* running_sums, Index first_place, std::uint32_t points) {
  if (running_sums == nullptr) return std::popcount(points);
  Index sum = 0;
  for (; points != 0; points &= points - 1) {
    const Index* const before = running_sums + first_place + std::countr_zero(points);
    sum += before[1] - before[0];
  }
  return sum;
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
