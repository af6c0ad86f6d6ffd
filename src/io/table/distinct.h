#pragma once

#include <string>
#include <vector>

#include "io/cells/cell.h"
#include "tandem/io/table.h"

namespace tandem {

struct DistinctValue {
  std::string text;
  Cell cell;  // Without its text.
  Index first_row = 0, count = 0;
};

// A column as its distinct values, in the order of their first rows, and each row's position among them.
struct DistinctValues {
  std::vector<DistinctValue> values;
  std::vector<std::int32_t> codes;
};

// Values are distinct if they are written differently, or if quotes make one a value and the other missing. Throws
// DataError for text that is not UTF-8.
DistinctValues distinct_values(const Table& column);

}  // namespace tandem
