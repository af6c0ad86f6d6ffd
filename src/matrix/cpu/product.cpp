#include "matrix/cpu/product.h"

#include <algorithm>
#include <climits>
#include <span>

#include "core/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matrix/cpu/product.cpp"
#include <hwy/foreach_target.h>

#include "matrix/cpu/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// Packs a panel of b that stays in the first cache, and runs all of a past it.
template <class T>
void multiply_by_panels(const HostGemm<T>& p) {
  constexpr Index panel_depth = 128;
  constexpr Index width = Index{tile_vectors} * lanes<T>;
  const Strided<T> a = p.transpose_a ? Strided<T>{p.a, 1, p.a_stride} : Strided<T>{p.a, p.a_stride, 1};
  const Strided<T> b = p.transpose_b ? Strided<T>{p.b, 1, p.b_stride} : Strided<T>{p.b, p.b_stride, 1};
  for (Index i = 0; i < p.rows; ++i) {
    for (T& c : std::span(p.c + i * p.c_stride, p.cols)) c = p.beta == 0 ? 0 : static_cast<T>(p.beta) * c;
  }

  T panel[panel_depth * width] = {};
  for (Index first_k = 0; first_k < p.depth; first_k += panel_depth) {
    const Index depth = std::min(panel_depth, p.depth - first_k);
    for (Index first_col = 0; first_col < p.cols; first_col += width) {
      const Index cols = std::min(width, p.cols - first_col);
      for (Index k = 0; k < depth; ++k) {
        for (Index j = 0; j < cols; ++j) panel[k * width + j] = b.at(first_k + k, first_col + j);
      }
      multiply_panel<T>(a.from(0, first_k), p.rows, depth, panel, width,
                        [&](Index row, int v, Vector<T> sums) HWY_ATTR {
                          T values[lanes<T>];
                          store(sums * splat(static_cast<T>(p.alpha)), values);
                          T* c = p.c + row * p.c_stride + first_col;
                          for (Index j = v * lanes<T>; j < std::min<Index>(cols, (v + 1) * lanes<T>); ++j) {
                            c[j] += values[j % lanes<T>];
                          }
                        });
    }
  }
}

}  // namespace

void multiply_floats(const HostGemm<float>& product) { multiply_by_panels(product); }
void multiply_doubles(const HostGemm<double>& product) { multiply_by_panels(product); }

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_doubles);

template <class T>
void multiply_serially(const HostGemm<T>& product, const Blas* blas) {
  const bool fits_blas =
      product.depth > 0 && std::max({product.a_stride, product.b_stride, product.c_stride, product.depth}) <= INT_MAX;
  if (blas != nullptr && fits_blas) {
    blas->multiply(product);
  } else if constexpr (std::is_same_v<T, float>) {
    HWY_DYNAMIC_DISPATCH(multiply_floats)(product);
  } else {
    HWY_DYNAMIC_DISPATCH(multiply_doubles)(product);
  }
}

template <class T>
void multiply_in_tiles(const HostGemm<T>& product, Blas* blas) {
  // Larger tiles repeat less of the packing; smaller ones leave enough for many threads.
  const Index side = product.rows * product.cols >= Index{1} << 22 ? 512 : 256;
  const Index tiles_across = ceil_div(product.cols, side);
  const Blas::SingleThreaded single_threaded(blas);
  parallel_for(ceil_div(product.rows, side) * tiles_across, [&](Index number) {
    const Index row = number / tiles_across * side;
    const Index col = number % tiles_across * side;
    HostGemm<T> tile = product;
    tile.rows = std::min(side, product.rows - row);
    tile.cols = std::min(side, product.cols - col);
    if (product.depth > 0) {
      tile.a += product.transpose_a ? row : row * product.a_stride;
      tile.b += product.transpose_b ? col * product.b_stride : col;
    }
    tile.c += row * product.c_stride + col;
    multiply_serially(tile, blas);
  });
}

template void multiply_serially(const HostGemm<float>&, const Blas*);
template void multiply_serially(const HostGemm<double>&, const Blas*);
template void multiply_in_tiles(const HostGemm<float>&, Blas*);
template void multiply_in_tiles(const HostGemm<double>&, Blas*);

}  // namespace tandem
#endif
