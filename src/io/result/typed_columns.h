#pragma once

#include <span>
#include <string>
#include <vector>

#include "tandem/io/column.h"
#include "tandem/io/result_part.h"

// A result's parts as named columns, for the formats that store a type with each.

namespace tandem {

// The heading of each of a part's `cols` columns.
std::vector<std::string> headings_of(const ResultPart& part, Index cols);

// A flag for each row of a part's `texts` that is missing. Empty if none is.
std::vector<std::uint8_t> missing_rows(const Table& texts);

inline bool is_missing_at(const Column& column, Index row) {
  return !column.is_missing.empty() && column.is_missing[row] != 0;
}

inline Index rows_of(const Column& column) {
  return column.type == ColumnType::text ? std::ssize(column.texts) : column.values.rows();
}

class TypedColumns {
 public:
  // Takes the widths and element types from a result's first block, and reads each part's `texts` whole.
  TypedColumns(const std::vector<ResultPart>& parts, std::span<const Matrix> first_block);

  // Each column's name and type. The names are distinct, and a category has become text. A column that comes from a
  // part's `texts` has all the rows of that table, so that a format can fit itself to them. The others have no rows.
  const std::vector<Column>& sources() const { return sources_; }
  // Whether a column comes from a part's `texts`. It may then be missing in any row, whatever its source holds.
  bool is_looked_up(std::size_t column) const { return places_[column].is_looked_up; }

  // The columns of a block's rows from `begin` to `end`. A part's infinite number or NaN is missing.
  std::vector<Column> gather(std::span<const Matrix> block, Index begin, Index end) const;

 private:
  struct Place {
    std::size_t part;
    Index col;
    bool is_looked_up;
  };

  std::vector<Column> sources_;
  std::vector<Place> places_;
};

}  // namespace tandem
