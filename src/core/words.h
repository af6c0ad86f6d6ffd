#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace tandem {

inline std::string_view without_spaces(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(spaces)));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

// ASCII's, whatever the locale.
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Each removes `part` from its end of `text`, and returns whether it was there.
constexpr bool take_prefix(std::string_view& text, std::string_view part) {
  const bool is_there = text.starts_with(part);
  if (is_there) text.remove_prefix(part.size());
  return is_there;
}
constexpr bool take_suffix(std::string_view& text, std::string_view part) {
  const bool is_there = text.ends_with(part);
  if (is_there) text.remove_suffix(part.size());
  return is_there;
}

// Removes the digits that `text` starts with, and returns them.
constexpr std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

// The pieces between the separators, each without its outer spaces. There is always at least one piece.
inline std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = text.find(separator, start);
    pieces.push_back(without_spaces(text.substr(start, end - start)));
  }
  return pieces;
}

// Ignores the case of ASCII letters alone, whatever the locale.
inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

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

// With fmt 9's join(), GCC warns of an overflow that is not there.
std::string with_separator(const auto& parts, std::string_view separator) {
  std::string text;
  for (bool is_first = true; const auto& part : parts)
    text += fmt::format("{}{}", std::exchange(is_first, false) ? "" : separator, part);
  return text;
}

}  // namespace tandem
