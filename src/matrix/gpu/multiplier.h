#pragma once

#include "device/runtime/runtime.h"
#include "tandem/matrix/operations.h"

namespace tandem {

// Matrix products on a GPU, unchecked. It keeps its work space, so repeating a product allocates nothing.
class Multiplier {
 public:
  Multiplier() = default;
  // Opening cuBLAS takes longer than a great many small products, so it is left those of more multiply-adds.
  explicit Multiplier(double smallest_library_product) : smallest_library_product_(smallest_library_product) {}

  void operator()(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options);
  // With the dtype and device of `like`.
  void operator()(const Gemm<DevicePointer>& product, const Matrix& like);

 private:
  double smallest_library_product_ = 1 << 25;
  Matrix slices_;
};

}  // namespace tandem
