#pragma once

#include "device/runtime.h"
#include "tandem/matrix/operations.h"

namespace tandem {

// Matrix products on a GPU, unchecked. It keeps its work space, so repeating a product allocates nothing.
class Multiplier {
 public:
  void operator()(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options);
  // With the dtype and device of `like`.
  void operator()(const Gemm<DevicePointer>& product, const Matrix& like);

 private:
  Matrix slices_;
};

}  // namespace tandem
