#pragma once

#include <memory>

#include "core/shared_library.h"
#include "device/runtime/runtime.h"

namespace tandem {

// A cuBLAS handle on one stream. Its CUDA context must be current in every call.
class Cublas {
 public:
  // Null if cuBLAS of that CUDA major version is not installed.
  static std::unique_ptr<Cublas> open(int major, void* stream, Runtime& runtime);
  static bool is_installed(int major);

  // Sizes and strides must fit an int.
  void multiply(const Gemm<DevicePointer>& product, Dtype dtype, bool tf32) const;

  Cublas(SharedLibrary library, void* stream, Runtime& runtime);

 private:
  SharedLibrary library_;
  void* handle_ = nullptr;
};

}  // namespace tandem
