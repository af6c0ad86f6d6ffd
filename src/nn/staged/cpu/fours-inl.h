// Products with deltas of which none is zero, as under a batch normalisation. Four pieces share each load, so these are
// about twice as fast as lists. Include it after <hwy/foreach_target.h>.

#if defined(TANDEM_NN_CPU_FOURS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NN_CPU_FOURS_INL_H
#undef TANDEM_NN_CPU_FOURS_INL_H
#else
#define TANDEM_NN_CPU_FOURS_INL_H
#endif

#include <array>
#include <span>

#include "core/simd-inl.h"
#include "tandem/core/types.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// Piece i gains the sum over k of factors[i * across + k * along] times the piece at from + offsets[k].
template <class T>
struct FourPieces {
  std::array<T*, 4> to;
  const T* factors;
  Index across, along;
  const T* from;
  std::span<const std::int32_t> offsets;
};

template <class T, int vectors>
HWY_INLINE void add_to_four_vectors(const FourPieces<T>& four, Index first) {
  Vector<T> sums[4][vectors];
#pragma GCC unroll 12
  for (int i = 0; i < 4 * vectors; ++i) sums[i / vectors][i % vectors] = splat<T>(0);
  for (const T* factors = four.factors; const std::int32_t offset : four.offsets) {
    Vector<T> terms[vectors];
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) terms[v] = load(four.from + first + offset + v * lanes<T>);
#pragma GCC unroll 12
    for (int i = 0; i < 4 * vectors; ++i) {
      Vector<T>& sum = sums[i / vectors][i % vectors];
      sum = hn::MulAdd(splat(factors[i / vectors * four.across]), terms[i % vectors], sum);
    }
    factors += four.along;
  }
#pragma GCC unroll 12
  for (int i = 0; i < 4 * vectors; ++i) {
    T* const to = four.to[i / vectors] + first + i % vectors * lanes<T>;
    store(load(to) + sums[i / vectors][i % vectors], to);
  }
}

// `size` is in whole vectors. The four pieces may overlap.
template <class T>
HWY_NOINLINE void add_to_four_pieces(const FourPieces<T>& four, Index size) {
  Index first = 0;
  for (; first + Index{3} * lanes<T> <= size; first += Index{3} * lanes<T>) add_to_four_vectors<T, 3>(four, first);
  if (size - first == Index{2} * lanes<T>) add_to_four_vectors<T, 2>(four, first);
  if (size - first == lanes<T>) add_to_four_vectors<T, 1>(four, first);
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
