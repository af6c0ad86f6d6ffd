#pragma once

#include <span>
#include <vector>

#include "io/csv/records.h"

// The first lines of a text table, from which its layout is worked out.

namespace tandem {

struct SampleField : CsvField {
  CellKind kind = CellKind::null;  // As loose_cell() gives it, like `number`.
  double number = not_a_number;

  bool has_value() const { return is_value(kind); }
  bool has_word() const { return kind == CellKind::text; }
};

struct SampleLine {
  std::string_view text;
  std::vector<SampleField> fields = {};
  std::size_t start = 0, next = 0;

  // The number of fields, without empty ones at the end.
  Index width() const;
  // Past the line's end, a field is empty.
  SampleField operator[](Index col) const { return col < std::ssize(fields) ? fields[col] : SampleField(); }
  bool has_values() const;
};

using LineSpan = std::span<const SampleLine>;

struct CsvSample {
  RowRules rules;
  std::vector<SampleLine> lines = {};
  std::vector<std::string_view> comments = {};  // The comments above the first line, without their '#' or "//".
};

SampleLine split_line(std::string_view text, char delimiter);

CsvSample take_sample(std::string_view text, std::size_t start, char delimiter);

// The most common number of fields. A tie goes to the earliest line.
Index usual_field_count(LineSpan lines);

// Whether a column has more values than words.
bool is_value_column(LineSpan lines, Index col);

}  // namespace tandem
