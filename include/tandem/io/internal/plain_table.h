#pragma once

#include <functional>
#include <map>

#include "tandem/io/column.h"

namespace tandem {

// A table as numbers, with NaN for what is missing, but for the columns that would lose their meaning so.
struct PlainTable {
  Matrix numbers;
  std::vector<Index> number_columns;  // The table's column for each of the matrix's.
  std::map<Index, Column> others;     // Texts as they are written, and whole numbers that a double cannot hold.
};

// Text among numbers, and a number or a date that has two readings, are a DataError. `between_blocks` may throw to cancel.
PlainTable read_plain_table(const Table& given, const std::function<void()>& between_blocks);

}  // namespace tandem
