#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tandem/io/share.h"

namespace tandem::cli {

// The rows that a result speaks of, numbered among all ranks: where they are in their file, and the text to copy.
struct ResultRows {
  struct Kept {
    std::string name;
    Table texts;
  };

  std::function<Index(Index)> file_row;
  Index first_own_row = 0;
  std::vector<Kept> kept = {};
  Index first_kept_row = 0;

  // Adds a part for each kept column, and returns how many there are.
  Index add_kept_parts(std::vector<ResultPart>& parts, const std::string& prefix) const;
  // What those parts take for this rank's rows own_row(0), own_row(1) and so on.
  Matrix kept_rows(Index count, const std::function<Index(Index)>& own_row) const;
  Index own_file_row(Index row) const { return file_row(first_own_row + row); }
};

// For a result in which any rank's rows may appear.
ResultRows all_result_rows(const TableShare& share, const std::vector<std::string>& keep);
// For one that has this rank's rows in their order.
ResultRows own_result_rows(const TableShare& share, const std::vector<std::string>& keep,
                           const std::filesystem::path& output);

// A column of int64 with value(0), value(1) and so on.
template <class Value>
Matrix index_column(Index rows, const Value& value) {
  Matrix column(rows, 1, Dtype::int64);
  Index row = 0;
  for (Index& cell : column.values<Index>()) cell = value(row++);
  return column;
}

}  // namespace tandem::cli
