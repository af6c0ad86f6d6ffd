#pragma once

#include "device/runtime/blas.h"
#include "device/runtime/gemm.h"

namespace tandem {

// Below this many multiply-adds, a product does not repay opening BLAS and packing for it.
constexpr double smallest_blas_product = 1 << 20;

// A product on this thread: by `blas`, which the caller holds to one thread, or by the built-in kernel if that is null.
template <class T>
void multiply_serially(const HostGemm<T>& product, const Blas* blas);

// A product on all threads, in tiles that depend on the shape alone, so that the threads do not affect the rounding.
template <class T>
void multiply_in_tiles(const HostGemm<T>& product, Blas* blas);

}  // namespace tandem
