#pragma once

#include "io/csv/layout.h"
#include "io/csv/sample.h"

namespace tandem {

// The decimal mark and each column's order of dates. `rows` are the sample's; later ones are read only if they must be.
std::vector<Spelling> detect_spellings(const Bytes& bytes, const CsvLayout& layout, LineSpan rows,
                                       const TextOptions& options);

}  // namespace tandem
