#include "tandem/core/internal/printable.h"

#include <fmt/core.h>

#include "core/words.h"

namespace tandem {
namespace {

// Unicode's controls (Cc), its Bidi_Control characters, and its separators of lines and paragraphs.
bool steers_display(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::string with_escapes(std::string_view text, bool has_short_escapes) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view before = text;
    const std::optional<char32_t> code = take_character(text);
    if (code && !steers_display(*code)) {
      shown += before.substr(0, before.size() - text.size());
      continue;
    }
    const unsigned value = code.value_or(static_cast<unsigned char>(before.front()));
    shown += has_short_escapes && value < 0x100 ? fmt::format("\\x{:02x}", value) : fmt::format("\\u{:04x}", value);
    if (!code) text.remove_prefix(1);
  }
  return shown;
}

}  // namespace

std::string printable(std::string_view text) { return with_escapes(text, true); }
std::string printable_message(std::string_view message) {
  const std::size_t item = message.find(list_item_start);
  if (item == std::string_view::npos) return printable(message);
  return printable(message.substr(0, item)) + std::string(list_item_start) +
         printable_message(message.substr(item + list_item_start.size()));
}

std::string printable_json(std::string_view json) { return with_escapes(json, false); }

}  // namespace tandem
