#pragma once

#include <string>
#include <vector>

#include "shared_options.h"
#include "tandem/io/result.h"

namespace tandem::cli {

// A part of a result for each of the table's `columns`, which copies its text. Returns how many there are.
inline Index add_kept_parts(std::vector<ResultPart>& parts, const Table& table, const std::vector<std::string>& columns,
                            const std::string& prefix) {
  const std::vector<Index> found = find_columns(table, columns);
  for (const Index col : found) {
    const Table column = table.select_columns({col});
    parts.push_back({.name = prefix + column_names(column_keys(column))[0], .texts = column});
  }
  return std::ssize(found);
}

// A column of int64 with value(0), value(1) and so on.
template <class Value>
Matrix index_column(Index rows, const Value& value) {
  Matrix column(rows, 1, Dtype::int64);
  Index row = 0;
  for (Index& cell : column.values<Index>()) cell = value(row++);
  return column;
}

}  // namespace tandem::cli
