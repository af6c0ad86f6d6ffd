#pragma once

#include "tandem/core/types.h"

namespace tandem {

// c = alpha * op(a) * op(b) + beta * c for row-major arrays; op(a) is rows x depth and op(b) is depth x cols.
// Where beta is 0, c is not read. `Pointer` is a host pointer or a DevicePointer.
template <class ConstPointer, class Pointer = ConstPointer>
struct Gemm {
  Index rows, cols, depth;
  ConstPointer a;
  Index a_stride;
  bool transpose_a;
  ConstPointer b;
  Index b_stride;
  bool transpose_b;
  Pointer c;
  Index c_stride;
  double alpha = 1, beta = 0;

  double multiply_adds() const { return static_cast<double>(rows * cols) * static_cast<double>(depth); }
};

template <class T>
using HostGemm = Gemm<const T*, T*>;

}  // namespace tandem
