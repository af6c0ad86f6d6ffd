#pragma once

#include "tandem/io/internal/format_libraries.h"
#include "tandem/io/text_options.h"

namespace tandem {

// The format of a file that one of the FormatLibraries reads. A stream's first bytes are enough for all but a .xlsx.
// ECSV and IPAC tables are left to the reader of text if the options name a delimiter.
std::optional<LibraryFormat> library_format_of(std::string_view bytes, const TextOptions& options);

}  // namespace tandem
