#pragma once

#include "io/csv/layout.h"
#include "io/csv/sample.h"

// Where a table's rows end.

namespace tandem {

// The end of the last line before the byte `stop` that is not blank or a row of empty fields.
std::size_t end_of_rows(std::string_view text, const CsvLayout& layout, std::size_t stop);

// Sets `layout.end`, before any remarks below the table such as "Source: ...". `rows` are the sample's.
void find_end(std::string_view text, LineSpan rows, CsvLayout& layout);

}  // namespace tandem
