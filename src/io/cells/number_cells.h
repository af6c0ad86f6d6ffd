#pragma once

#include "io/cells/cell.h"

// Numbers as programs and people write them.

namespace tandem {

// The cell of `text`, which parse_number() reads as a whole `value`.
[[gnu::noinline]] Cell whole_number_cell(std::string_view text, double value, const Spelling& spelling);

// Makes `cell` that of `text`, which parse_number() reads as `value`. Copying a whole new cell would stall the processor
// for a sixth of a parse.
inline void set_plain_number(Cell& cell, std::string_view text, double value, const Spelling& spelling) {
  if (std::abs(value) < 0x1p52 && value != static_cast<double>(static_cast<std::int64_t>(value))) {
    cell.kind = CellKind::real;
    cell.nanoseconds = 0;
    cell.number = value;
    cell.whole = 0;
    cell.text = text;
  } else {
    cell = whole_number_cell(text, value, spelling);
  }
}

// A number as parse_number() reads it.
std::optional<Cell> parse_plain_number(std::string_view text, const Spelling& spelling);

// A number with separated thousands, a per cent or currency sign, a Unicode minus, or one of Fortran's exponents.
std::optional<Cell> parse_formatted_number(std::string_view text, const Spelling& spelling);

}  // namespace tandem
