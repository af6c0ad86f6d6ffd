#pragma once

#include <filesystem>
#include <string_view>

namespace tandem {

// Writes a file atomically: it appears whole or not at all.
void save_text(const std::filesystem::path& path, std::string_view text);

}  // namespace tandem
