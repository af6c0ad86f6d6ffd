#include "device/cuda/nvrtc.h"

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

std::string Nvrtc::compile(const std::string& source, int architecture) const {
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

  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  const std::array options = {target.c_str(), fixed_options[0], fixed_options[1]};
  if (library_.function<int(void*, int, const char* const*)>("nvrtcCompileProgram")(program, options.size(),
                                                                                    options.data()) != 0) {
    fail<DeviceError>("NVRTC could not compile a kernel for sm_{}: {}", architecture,
                      fetch("nvrtcGetProgramLogSize", "nvrtcGetProgramLog").c_str());
  }
  return fetch("nvrtcGetCUBINSize", "nvrtcGetCUBIN");
}

}  // namespace tandem
