#pragma once

#include "device/runtime.h"

namespace tandem {

Discovery discover_cuda();

// Whether an NVRTC that suits this device and the driver is installed.
bool can_compile_for_cuda(int device_index);

// A sentence for each library that the CUDA devices lack, with the remedy.
std::vector<std::string> missing_cuda_libraries();

}  // namespace tandem
