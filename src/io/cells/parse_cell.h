#pragma once

#include <string>

#include "io/cells/cell.h"

namespace tandem {

// What `text` holds. The cell refers to the text.
Cell parse_cell(std::string_view text, const Spelling& spelling = {}, bool is_quoted = false);

// The cell of a value that is declared to be text, as a frame's strings are. Even the empty text is then a value.
Cell declared_text_cell(std::string_view text);

// The cell's text or, for a number in binary data, the shortest text that parse_cell() reads back.
std::string cell_text(const Cell& cell);

}  // namespace tandem
