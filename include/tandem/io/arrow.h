#pragma once

#include <string>
#include <vector>

#include "tandem/io/arrow_abi.h"
#include "tandem/io/column.h"

namespace TANDEM_PUBLIC tandem {

// A table that shares the values of a stream's batches, and releases them with its last view. The stream is read to its
// end and released, even on failure. `source` names the table in messages.
//
// A stream of structs has a column for each field, and any other stream is one column. A dictionary is a category, and
// a list of fixed size gives the columns NAME_0, NAME_1 and so on. Only nulls and NaN are missing. A column of a type
// that no ColumnType holds is a DtypeError when it is read.
Table table_from_arrow(ArrowArrayStream* stream, std::string source);

// Makes `out` a stream of one batch, which the caller must release. The columns have equal lengths.
void columns_to_arrow(const std::vector<Column>& columns, ArrowArrayStream* out);

}  // namespace TANDEM_PUBLIC tandem
