#pragma once

// NVRTC and cuBLAS, opened at run time from NVIDIA's wheels or a CUDA toolkit.
//
// TANDEM_CUDA_PATH, if set, lists the only roots to search, separated by colons. A root is a toolkit, or
// a folder that holds the wheels' `nvidia` package.

#include <optional>
#include <string>
#include <vector>

#include "core/shared_library.h"
#include "device/runtime/runtime.h"

namespace tandem {

// NVIDIA's run-time compiler. It needs neither a GPU nor a driver.
class Nvrtc {
 public:
  // The compiler of that CUDA major version (12 or 13), or null if it is not installed.
  static const Nvrtc* find(int major);

  int major() const { return major_; }
  std::string identity() const;

  // The newest architecture that this compiler knows and that a GPU of `architecture` (90 for sm_90) can run, or 0.
  int target_for(int architecture) const;

  // Returns a cubin if this compiler knows `architecture`, since PTX from a newer compiler fails on an older driver.
  // For a newer GPU it returns PTX, which the driver then compiles.
  std::string compile(const std::string& source, int architecture) const;

 private:
  explicit Nvrtc(SharedLibrary library);

  SharedLibrary library_;
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> architectures_;
};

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
