#pragma once

#include <algorithm>

#include "core/words.h"
#include "io/cells/cell.h"
#include "tandem/io/column_type.h"

namespace tandem {

// What has been seen of a column's cells, from which follow its type and which of its cells are missing.
struct Tally {
  std::optional<ColumnType> declared = {};
  CellKinds kinds = 0;
  bool has_nanoseconds = false;  // Some time has digits beyond the microsecond.
  bool has_only_codes = true;    // Every text is two letters.
  bool has_quoted_na = false;
  Index numbers = 0, texts = 0, nulls = 0;
  Index marks = 0, bare_nas = 0, quoted_marks = 0, infinities = 0;
  double min = HUGE_VAL, max = -HUGE_VAL;

  void add(const Cell& cell) {
    kinds |= kinds_of(cell.kind);
    if (!is_among(cell.kind, number_kinds)) return add_other(cell);
    ++numbers;
    min = std::min(min, cell.number);
    max = std::max(max, cell.number);
    if (cell.nanoseconds != 0 && cell.nanoseconds % 1000 != 0) has_nanoseconds = true;
  }
  void add(const Tally& other);

  bool has(CellKinds wanted) const { return (kinds & wanted) != 0; }
  ColumnType type() const;
  // Whether the values are names. Otherwise they are quantities, and any text among them is a fault.
  bool holds_names() const;
  // The kinds of cells that are missing in this column.
  CellKinds missing_kinds() const;
  ColumnSummary summary() const;

 private:
  void add_other(const Cell& cell);
};

}  // namespace tandem
