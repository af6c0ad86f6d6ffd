#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string_view>

namespace tandem {

// Removes the first UTF-8 character of `text` and returns its code point. A malformed one stays, and gives nothing.
inline std::optional<char32_t> take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const int ones = std::countl_one(lead);
  const std::size_t length = std::max(ones, 1);
  if (ones == 1 || ones > 4 || length > text.size()) return std::nullopt;
  char32_t code = lead & (0x7f >> ones);
  for (std::size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr std::array<char32_t, 5> least = {0, 0, 0x80, 0x800, 0x10000};
  if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return std::nullopt;
  text.remove_prefix(length);
  return code;
}

}  // namespace tandem
