#pragma once

#include "tandem/io/choose.h"

namespace tandem {

bool has_column(const Table& table, std::string_view column);

ColumnKeys column_keys(const Table& table);

// A sparse table with the width and the index base that the keys' file had. match_columns() starts with this.
Table resized_for(const Table& table, const ColumnKeys& keys);

// Finds the columns by name. If either side has no names, they are at their old positions in a file of the
// old width, or else they are all the columns of `given`, in order.
Table match_columns(const Table& given, const ColumnKeys& keys);

}  // namespace tandem
