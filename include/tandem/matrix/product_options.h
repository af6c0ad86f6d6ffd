#pragma once

#include "tandem/core/visibility.h"

namespace TANDEM_PUBLIC tandem {

// The options of multiply(), as in BLAS's GEMM.
struct ProductOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 0;  // At 0, the output is not read.
};

}  // namespace TANDEM_PUBLIC tandem
