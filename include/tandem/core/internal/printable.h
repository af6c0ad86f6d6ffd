#pragma once

#include <string>
#include <string_view>

namespace tandem {

// The text with an escape, such as \x1b or \u202e, for whatever could steer a terminal or disguise a line: control
// characters, changes of writing direction, and bytes that are not UTF-8.
std::string printable(std::string_view text);

// What starts each item of a message that lists several problems.
constexpr std::string_view list_item_start = "\n  - ";

// printable() for an error's message, whose items keep a line each.
std::string printable_message(std::string_view message);

// Escapes the characters that printable() does in one line of UTF-8 JSON, as \uXXXX, so that it keeps its meaning.
std::string printable_json(std::string_view json);

}  // namespace tandem
