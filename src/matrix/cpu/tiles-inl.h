// The register tiles of matrix products on vectors. Include it after <hwy/foreach_target.h>.

#if defined(TANDEM_MATRIX_CPU_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_MATRIX_CPU_TILES_INL_H
#undef TANDEM_MATRIX_CPU_TILES_INL_H
#else
#define TANDEM_MATRIX_CPU_TILES_INL_H
#endif

#include <algorithm>

#include "core/simd-inl.h"
#include "tandem/core/types.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
struct Strided {
  const T* values;
  Index row_stride, col_stride;

  T at(Index row, Index col) const { return values[row * row_stride + col * col_stride]; }
  Strided from(Index row, Index col) const {
    return {values + row * row_stride + col * col_stride, row_stride, col_stride};
  }
};

// The width of a tile, in vectors. The sums of six such rows fill three quarters of the registers.
constexpr int tile_vectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;

template <class T, int rows, int vectors, class Finish>
HWY_INLINE void multiply_tile(Strided<T> a, Index first_row, Index depth, const T* b, Index b_stride,
                              const Finish& finish) {
  Vector<T> sums[rows][vectors];
#pragma GCC unroll 32
  for (int i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = splat<T>(0);
  const T* factors = a.values + first_row * a.row_stride;
  for (Index k = 0; k < depth; ++k, b += b_stride) {
    Vector<T> terms[vectors];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) terms[v] = load(b + v * lanes<T>);
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i) {
      const Vector<T> factor = splat(factors[i * a.row_stride + k * a.col_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) sums[i][v] = hn::MulAdd(factor, terms[v], sums[i][v]);
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < rows * vectors; ++i) {
    finish(first_row + i / vectors, i % vectors, sums[i / vectors][i % vectors]);
  }
}

// Multiplies a (rows x depth) by b (depth x that many vectors), and calls finish(row, vector, sums) on the result.
template <class T, int vectors = tile_vectors, class Finish>
HWY_INLINE void multiply_panel(Strided<T> a, Index rows, Index depth, const T* b, Index b_stride,
                               const Finish& finish) {
  Index row = 0;
  for (; row + 6 <= rows; row += 6) multiply_tile<T, 6, vectors>(a, row, depth, b, b_stride, finish);
  for (; row + 4 <= rows; row += 4) multiply_tile<T, 4, vectors>(a, row, depth, b, b_stride, finish);
  for (; row + 2 <= rows; row += 2) multiply_tile<T, 2, vectors>(a, row, depth, b, b_stride, finish);
  if (row < rows) multiply_tile<T, 1, vectors>(a, row, depth, b, b_stride, finish);
}

// Adds the sum of each vector's lanes to one value. Four vectors share their shuffles.
template <class T, int count>
HWY_INLINE void add_sums(const Vector<T> (&vectors)[count], T* to) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (count == 4 && lanes<T> >= 4) {
    const auto pair_sums = [](Vector<T> low, Vector<T> high) HWY_ATTR {
      return hn::ConcatEven(Tag<T>(), high, low) + hn::ConcatOdd(Tag<T>(), high, low);
    };
    Vector<T> sums = pair_sums(pair_sums(vectors[0], vectors[1]), pair_sums(vectors[2], vectors[3]));
    for (int parts = lanes<T> / 4; parts > 1; parts /= 2) sums = pair_sums(sums, sums);
    T values[lanes<T>];
    store(sums, values);
    for (int i = 0; i < count; ++i) to[i] += values[i];
    return;
  }
#endif
  for (int i = 0; i < count; ++i) to[i] += sum_of<T>(vectors[i]);
}

template <class T, int rows, int cols>
HWY_INLINE void add_dots_tile(const T* a, const T* b, Index stride, Index depth, T* c, Index c_stride) {
  Vector<T> sums[rows][cols];
#pragma GCC unroll 32
  for (int i = 0; i < rows * cols; ++i) sums[i / cols][i % cols] = splat<T>(0);
  for (Index k = 0; k < depth; k += lanes<T>) {
#pragma GCC unroll 4
    for (int j = 0; j < cols; ++j) {
      const Vector<T> terms = load(b + j * stride + k);
#pragma GCC unroll 8
      for (int i = 0; i < rows; ++i) sums[i][j] = hn::MulAdd(load(a + i * stride + k), terms, sums[i][j]);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) add_sums<T>(sums[i], c + i * c_stride);
}

template <class T, int rows>
HWY_INLINE void add_dots_strip(const T* a, const T* b, Index cols, Index stride, Index depth, T* c) {
  Index col = 0;
  for (; col + 4 <= cols; col += 4) add_dots_tile<T, rows, 4>(a, b + col * stride, stride, depth, c + col, cols);
  for (; col + 2 <= cols; col += 2) add_dots_tile<T, rows, 2>(a, b + col * stride, stride, depth, c + col, cols);
  if (col < cols) add_dots_tile<T, rows, 1>(a, b + col * stride, stride, depth, c + col, cols);
}

// c (rows x cols) += a * b', where the rows of both are `stride` apart and `depth` is a multiple of the lanes.
template <class T>
void add_dots(const T* a, Index rows, const T* b, Index cols, Index stride, Index depth, T* c) {
  Index row = 0;
  if constexpr (tile_vectors == 4) {  // There are 32 registers.
    for (; row + 6 <= rows; row += 6) add_dots_strip<T, 6>(a + row * stride, b, cols, stride, depth, c + row * cols);
  }
  for (; row + 3 <= rows; row += 3) add_dots_strip<T, 3>(a + row * stride, b, cols, stride, depth, c + row * cols);
  if (row + 2 == rows) add_dots_strip<T, 2>(a + row * stride, b, cols, stride, depth, c + row * cols);
  if (row + 1 == rows) add_dots_strip<T, 1>(a + row * stride, b, cols, stride, depth, c + row * cols);
}

// The side of a square that is transposed in registers. Shuffles are cheapest within 128 bits.
template <class T>
constexpr int square_side = std::min<int>(lanes<T>, 16 / sizeof(T));

// Reads a whole square, and writes at most `cols` of its columns as rows.
template <class T>
HWY_INLINE void transpose_square(const T* from, Index from_stride, Index cols, T* to, Index to_stride) {
  constexpr int side = square_side<T>;
  const hn::CappedTag<T, side> tag;
  using Row = hn::Vec<decltype(tag)>;
  Row rows[side];  // On Arm, std::array's constructor cannot inline a vector's.
#pragma GCC unroll 4
  for (int i = 0; i < side; ++i) rows[i] = hn::LoadU(tag, from + i * from_stride);
#if HWY_TARGET != HWY_SCALAR
  // Each perfect shuffle moves one bit of the column's number into the row's.
#pragma GCC unroll 2
  for (int bit = 1; bit < side; bit *= 2) {
    Row before[side];
#pragma GCC unroll 4
    for (int i = 0; i < side; ++i) before[i] = rows[i];
#pragma GCC unroll 2
    for (int i = 0; i < side / 2; ++i) {
      rows[2 * i] = hn::InterleaveLower(tag, before[i], before[i + side / 2]);
      rows[2 * i + 1] = hn::InterleaveUpper(tag, before[i], before[i + side / 2]);
    }
  }
#endif
#pragma GCC unroll 4
  for (int i = 0; i < side; ++i) {
    if (i < cols) hn::StoreU(rows[i], tag, to + i * to_stride);
  }
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
