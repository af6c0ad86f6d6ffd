#include "io/bytes/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/words.h"
#include "tandem/core/internal/printable.h"

namespace tandem {

bool means_missing(std::string_view text) {
  static constexpr std::array<std::string_view, 14> marks = {
      "", "?", "NA", "N/A", "NaN", "null", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
  return std::ranges::any_of(marks, [&](std::string_view mark) { return equal_ignoring_case(text, mark); });
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text)) return false;
  }
  return true;
}

std::u32string decode_utf8(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const std::optional<char32_t> code = take_character(text);
    if (!code) break;
    codes += *code;
  }
  return codes;
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int tail = 1 + static_cast<int>(code >= 0x800) + static_cast<int>(code >= 0x10000);
  text += static_cast<char>(0xff80 >> tail | code >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

std::string in_quotes(std::string_view text) {
  constexpr int longest = 48;
  std::string shown = "'";
  for (int count = 0; !text.empty() && count < longest; ++count) {
    const std::string_view before = text;
    const std::optional<char32_t> code = take_character(text);
    if (!code) text.remove_prefix(1);
    // A no-break space would pass for a plain one.
    shown += code == 0xa0 ? "\\xa0" : printable(before.substr(0, before.size() - text.size()));
  }
  return shown + (text.empty() ? "'" : "...'");
}

std::string list_in_quotes(const std::vector<std::string>& texts) {
  const std::size_t shown = std::min<std::size_t>(texts.size(), 12);
  std::string list;
  for (std::size_t i = 0; i < shown; ++i) list += (i == 0 ? "" : ", ") + in_quotes(texts[i]);
  return shown == texts.size() ? list : fmt::format("{} and {} more", list, texts.size() - shown);
}

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tandem
