// Products with lists of places. A piece of up to twelve vectors stays in registers, and each entry of the list costs
// one load and one multiply-add for each. Include it after <hwy/foreach_target.h>.

#if defined(TANDEM_NN_CPU_LISTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NN_CPU_LISTS_INL_H
#undef TANDEM_NN_CPU_LISTS_INL_H
#else
#define TANDEM_NN_CPU_LISTS_INL_H
#endif

#include <array>
#include <utility>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

constexpr int most_piece_vectors = 12;

template <class T>
struct List {
  std::int32_t* offsets;
  T* factors;
  int count = 0;

  // Appends an entry unless its factor is zero, without a branch.
  HWY_INLINE void append(std::int32_t offset, T factor) {
    offsets[count] = offset;
    factors[count] = factor;
    count += factor != 0;
  }
};

// to += the sum of factor * (the piece at from + offset).
template <class T, int vectors>
void add_pieces(const T* from, List<T> list, T* to) {
  Vector<T> sums[vectors];
#pragma GCC unroll 12
  for (Vector<T>& sum : sums) sum = splat<T>(0);
  for (int i = 0; i < list.count; ++i) {
    const T* piece = from + list.offsets[i];
    const Vector<T> factor = splat(list.factors[i]);
#pragma GCC unroll 12
    for (int v = 0; v < vectors; ++v) sums[v] = hn::MulAdd(factor, load(piece + v * lanes<T>), sums[v]);
  }
#pragma GCC unroll 12
  for (int v = 0; v < vectors; ++v) store(load(to + v * lanes<T>) + sums[v], to + v * lanes<T>);
}

// Each entry's vector in `dots` gains the products of `weights` and the piece at from + offset.
template <class T, int vectors>
void add_products(const T* from, List<T> list, const T* weights, T* dots) {
  Vector<T> held[vectors];
#pragma GCC unroll 12
  for (int v = 0; v < vectors; ++v) held[v] = load(weights + v * lanes<T>);
  for (int i = 0; i < list.count; ++i, dots += lanes<T>) {
    const T* piece = from + list.offsets[i];
    Vector<T> chains[3] = {load(dots), splat<T>(0), splat<T>(0)};
#pragma GCC unroll 12
    for (int v = 0; v < vectors; ++v) chains[v % 3] = hn::MulAdd(held[v], load(piece + v * lanes<T>), chains[v % 3]);
    store(chains[0] + (chains[1] + chains[2]), dots);
  }
}

template <class T>
struct PieceKernels {
  void (*add_pieces)(const T*, List<T>, T*);
  void (*add_products)(const T*, List<T>, const T*, T*);
};

template <class T>
PieceKernels<T> piece_kernels(std::size_t vectors) {
  return [&]<int... fewer>(std::integer_sequence<int, fewer...>) {
    return std::array{PieceKernels<T>{add_pieces<T, fewer + 1>, add_products<T, fewer + 1>}...}[vectors - 1];
  }(std::make_integer_sequence<int, most_piece_vectors>());
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
