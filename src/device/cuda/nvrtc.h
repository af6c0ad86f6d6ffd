#pragma once

#include <string>

#include "core/shared_library.h"

namespace tandem {

// NVIDIA's run-time compiler. It needs neither a GPU nor a driver.
class Nvrtc {
 public:
  // The compiler of that CUDA major version (12 or 13), or null if it is not installed.
  static const Nvrtc* find(int major);

  int major() const { return major_; }
  std::string identity() const;

  // Returns a cubin for `architecture` (90 for sm_90): PTX from a newer compiler fails on an older driver.
  std::string compile(const std::string& source, int architecture) const;

 private:
  explicit Nvrtc(SharedLibrary library);

  SharedLibrary library_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace tandem
