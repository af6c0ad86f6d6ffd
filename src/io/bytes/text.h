#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/words.h"
#include "tandem/core/internal/numbers.h"
#include "tandem/core/types.h"

namespace tandem {

// Whether `text` is empty or one of the usual marks for an unknown value.
bool means_missing(std::string_view text);

// Whether `text` is a number with either decimal mark.
inline bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

bool is_utf8(std::string_view text);
// Conversions between UTF-8 and code points. decode_utf8() stops at the first malformed character.
std::u32string decode_utf8(std::string_view text);
void append_utf8(std::string& text, char32_t code);

// A file's text made fit for a one-line message: quoted, shortened, and with odd bytes escaped.
std::string in_quotes(std::string_view text);
// "'a', 'b', 'c' and 7 more"
std::string list_in_quotes(const std::vector<std::string>& texts);
// "1 row", "2 rows"
std::string counted(Index count, std::string_view noun);

}  // namespace tandem
