#pragma once

#include "io/csv/layout.h"
#include "io/csv/row_offsets.h"

// The row of totals with which a spreadsheet may end.

namespace tandem {

// The field of the record at the start of `text` that is a word such as "Total:", if there is one.
std::optional<std::string_view> label_of_totals(std::string_view text, char delimiter);

// Whether the last row has numbers, and each is its column's sum to the rounding of the digits shown. It is collective.
bool ends_with_sums(const Bytes& bytes, const CsvLayout& layout, const RowOffsets& offsets, const Cluster& cluster);

}  // namespace tandem
