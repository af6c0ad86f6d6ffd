#pragma once

#include "device/runtime/blas.h"
#include "device/runtime/gemm.h"

namespace tandem {

// BLAS for a product of that shape, or null if the product is too small to repay opening BLAS and packing for it.
inline Blas* blas_for(Index rows, Index cols, Index depth) {
  constexpr double fewest_multiply_adds = 1 << 20;
  return static_cast<double>(rows * cols) * static_cast<double>(depth) >= fewest_multiply_adds ? Blas::find() : nullptr;
}

// A product on this thread: by `blas`, which the caller holds to one thread, or by the built-in kernel if that is null.
template <class T>
void multiply_serially(const HostGemm<T>& product, const Blas* blas);

// A product on all threads, in tiles that depend on the shape alone, so that the threads do not affect the rounding.
template <class T>
void multiply_in_tiles(const HostGemm<T>& product, Blas* blas);

}  // namespace tandem
