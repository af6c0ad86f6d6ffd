#pragma once

#include <filesystem>
#include <vector>

namespace tandem {

// Those given to add_library_folder(), in order.
std::vector<std::filesystem::path> library_folders();

}  // namespace tandem
