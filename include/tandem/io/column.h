#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tandem/io/table.h"

namespace TANDEM_PUBLIC tandem {

// A column in memory, with every digit of its cells.
struct Column {
  std::string name;
  ColumnType type = ColumnType::real;
  // One column on the CPU, unless the type is text. Reals are float64, or float32 if the table holds them so. The rest
  // is int64: an integer, 0 or 1, a time in ticks, or a category's position in `texts`.
  Matrix values = {};
  std::vector<std::string> texts = {};        // A text for each row, or a category's distinct values.
  std::vector<std::uint8_t> is_missing = {};  // Empty if no cell is. A missing real is NaN, and any other value 0.
  bool is_unsigned = false;                   // The integers are the bits of uint64.
  TimeKind time_kind = TimeKind::instant;
  Index ticks_per_second = 1'000'000;  // A million or, if a time has finer digits, a thousand million.
};

// Reads each column in its type. A column that mixes numbers with text is text.
std::vector<Column> read_columns(const Table& table);

}  // namespace TANDEM_PUBLIC tandem
