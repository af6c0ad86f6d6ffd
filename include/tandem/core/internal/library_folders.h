#pragma once

#include <filesystem>
#include <vector>

namespace tandem {

// Adds a folder to search for the libraries that are opened at run time, such as NVIDIA's wheels and
// libscipy_openblas.so. Call it before using any device.
void add_library_folder(const std::filesystem::path& folder);
// The folders that were added, in order.
std::vector<std::filesystem::path> library_folders();

}  // namespace tandem
