#pragma once

#include "tandem/io/table.h"

namespace tandem {

// The file that such a path names.
std::filesystem::path file_of(const std::filesystem::path& path);

}  // namespace tandem
