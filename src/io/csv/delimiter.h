#pragma once

#include <string_view>

namespace tandem {

// The delimiter that splits the most lines alike, from the byte `start` on. A space stands for any run of them.
char detect_delimiter(std::string_view text, std::size_t start);

}  // namespace tandem
