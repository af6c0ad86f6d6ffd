#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tandem/io/table.h"

// A column is given by its name (in any letter case; an exact match wins), by its number from 0 (negative
// counts from the end), or as one of a range "A:B", which leaves out B and may omit either end.

namespace TANDEM_PUBLIC tandem {

std::vector<Index> find_columns(const Table& table, const std::vector<std::string>& columns);

struct ColumnChoice {
  // Empty means x, y and z of a PLY file, and otherwise all but an unnamed first column of row labels.
  std::vector<std::string> columns = {};
  std::vector<std::string> ignore = {};
  std::vector<std::string> keep = {};
  std::vector<std::string> target = {};
};

// The chosen columns that are neither ignored, kept nor targets. A kept one stays if `columns` lists it by itself.
Table choose_features(const Table& table, const ColumnChoice& choice);

// The rows in `range` ("A:B"; empty means all) that meet every condition ("COLUMN=VALUE").
Table choose_rows(const Table& table, std::string_view range, const std::vector<std::string>& conditions = {});

// What it takes to find a table's columns in another file.
struct ColumnKeys {
  std::vector<std::string> names;        // Empty if they had none.
  std::vector<Index> positions;          // In their file,
  Index file_cols = 0;                   // which had this many.
  std::optional<Index> index_base = {};  // If it was LIBSVM text.
};

}  // namespace TANDEM_PUBLIC tandem
