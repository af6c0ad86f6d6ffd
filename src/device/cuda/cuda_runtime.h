#pragma once

#include "device/runtime/runtime.h"

namespace tandem {

Discovery discover_cuda();

// A sentence for each library that is missing or old, and so slows the CUDA devices, with the remedy.
std::vector<std::string> notes_on_cuda_libraries();

}  // namespace tandem
