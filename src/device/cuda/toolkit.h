#pragma once

#include <optional>
#include <string_view>

#include "core/shared_library.h"

namespace tandem {

// Opens lib<name>.so.<major> from NVIDIA's wheels or a toolkit. The libraries whose names start with
// `companion` are opened from the same folder first, since the loader would not look there by itself.
//
// TANDEM_CUDA_PATH, if set, lists the only roots to search, separated by colons. A root is a toolkit, or
// a folder that holds the wheels' `nvidia` package.
std::optional<SharedLibrary> open_toolkit_library(std::string_view name, int major, std::string_view companion);

}  // namespace tandem
