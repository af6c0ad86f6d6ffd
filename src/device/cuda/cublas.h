#pragma once

#include <optional>

#include "core/shared_library.h"
#include "device/runtime/runtime.h"

namespace tandem {

// A cuBLAS handle on one stream. Its CUDA context must be current in every call.
class Cublas {
 public:
  // The library of that CUDA major version, if it is installed.
  static std::optional<SharedLibrary> find(int major);
  Cublas(SharedLibrary library, void* stream, Runtime& runtime);

  // Sizes and strides must fit an int.
  void multiply(const Gemm<DevicePointer>& product, Dtype dtype, bool tf32) const;

 private:
  SharedLibrary library_;
  void* handle_ = nullptr;
};

}  // namespace tandem
