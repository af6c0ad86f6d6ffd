#pragma once

#include "tandem/device/device.h"

namespace tandem {

// Also look in `folder` for NVIDIA's wheels and for libscipy_openblas.so. Call it before using any device.
void add_library_folder(std::string_view folder);

}  // namespace tandem
