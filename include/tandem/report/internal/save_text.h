#pragma once

#include <filesystem>
#include <string_view>

namespace tandem {

// The file appears whole or not at all.
void save_text(const std::filesystem::path& path, std::string_view text);

}  // namespace tandem
