#include "device/cuda/nvrtc.h"

#include <algorithm>
#include <array>
#include <memory>

#include "device/cuda/toolkit.h"

namespace tandem {
namespace {

// Kernels fuse only where they call fma(), so that every device rounds alike.
constexpr std::array<const char*, 2> fixed_options = {"--fmad=false", "--std=c++17"};

}  // namespace

Nvrtc::Nvrtc(SharedLibrary library) : library_(std::move(library)) {
  library_.function<int(int*, int*)>("nvrtcVersion")(&major_, &minor_);
  int count = 0;
  library_.function<int(int*)>("nvrtcGetNumSupportedArchs")(&count);
  architectures_.resize(count);
  library_.function<int(int*)>("nvrtcGetSupportedArchs")(architectures_.data());
}

const Nvrtc* Nvrtc::find(int major) {
  const auto open = [major]() -> const Nvrtc* {
    const auto library = open_toolkit_library("nvrtc", major, "nvrtc-builtins");
    return library ? new Nvrtc(*library) : nullptr;
  };
  if (major == 12) {
    static const Nvrtc* const twelve = open();
    return twelve;
  }
  static const Nvrtc* const thirteen = open();
  return thirteen;
}

std::string Nvrtc::identity() const {
  return fmt::format("NVRTC {}.{} {} {}", major_, minor_, fixed_options[0], fixed_options[1]);
}

int Nvrtc::target_for(int architecture) const {
  int newest = 0;
  for (const int known : architectures_) {
    if (known <= architecture) newest = std::max(newest, known);
  }
  return newest;
}

std::string Nvrtc::compile(const std::string& source, int architecture) const {
  const int known = target_for(architecture);
  if (known == 0)
    fail<DeviceError>("NVRTC {}.{} cannot compile for a GPU as old as sm_{}", major_, minor_, architecture);
  const bool is_exact = known == architecture;
  const auto check = [&](int status) {
    if (status != 0) {
      fail<DeviceError>("NVRTC failed: {}", library_.function<const char*(int)>("nvrtcGetErrorString")(status));
    }
  };
  void* program = nullptr;
  check(library_.function<int(void**, const char*, const char*, int, const char* const*, const char* const*)>(
      "nvrtcCreateProgram")(&program, source.c_str(), "definitions", 0, nullptr, nullptr));
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, library_.function<int(void**)>("nvrtcDestroyProgram"));
  const auto fetch = [&](const char* size_function, const char* content_function) {
    std::size_t size = 0;
    check(library_.function<int(void*, std::size_t*)>(size_function)(program, &size));
    std::string content(size, '\0');
    check(library_.function<int(void*, char*)>(content_function)(program, content.data()));
    return content;
  };

  const std::string target = fmt::format("--gpu-architecture={}_{}", is_exact ? "sm" : "compute", known);
  const std::array options = {target.c_str(), fixed_options[0], fixed_options[1]};
  if (library_.function<int(void*, int, const char* const*)>("nvrtcCompileProgram")(program, options.size(),
                                                                                    options.data()) != 0) {
    fail<DeviceError>("NVRTC could not compile a kernel for sm_{}: {}", architecture,
                      fetch("nvrtcGetProgramLogSize", "nvrtcGetProgramLog").c_str());
  }
  return is_exact ? fetch("nvrtcGetCUBINSize", "nvrtcGetCUBIN") : fetch("nvrtcGetPTXSize", "nvrtcGetPTX");
}

}  // namespace tandem
