#pragma once

#include <filesystem>

#include "io/storage/storage.h"

namespace tandem {

// Has the FormatLibraries read a folder of image files. Its subfolders' names are the labels.
std::unique_ptr<TableStorage> read_image_folder(const std::filesystem::path& folder);

}  // namespace tandem
