#pragma once

#include <string_view>
#include <vector>

#include "io/cells/cell.h"
#include "io/csv/syntax.h"

// Which records of a text table are its rows.

namespace tandem {

// What a field holds with whichever decimal mark suits it, for use before the file's mark is known.
Cell loose_cell(std::string_view text);

constexpr bool is_value(CellKind kind) {
  return is_among(kind, number_kinds | ambiguous_kinds | kinds_of(CellKind::infinite));
}

struct RowRules {
  char delimiter = ',';  // A space stands for any run of spaces and tabs.
  Index fields = 0;      // How many a row has.
  bool keeps_empty_rows = false;
  bool starts_with_text = false;                // The first column holds text, which may start with '#'.
  std::vector<Index> value_columns = {};        // Rising. They tell such a row from a comment.
  std::vector<std::string_view> headings = {};  // The header's lines, which recur where files were joined.
};

struct CsvRecord {
  enum class Kind { blank, empty_row, comment, heading, data };
  Kind kind = Kind::blank;
  std::string_view text;  // Without its line end.
  std::size_t next = 0;   // Where the following record starts.
};

CsvRecord record_at(std::string_view text, std::size_t start, const RowRules& rules);

// Whether the '#' that starts a line may be part of a field, as in #00ff00. Remarks start with "# " or "##".
bool starts_with_tag(std::string_view line);

}  // namespace tandem
