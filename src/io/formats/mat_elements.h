#pragma once

#include <map>
#include <string>

#include "io/bytes/bytes.h"

namespace tandem {

// Does for a .mat of version 5 to 7 what matio does not: it verifies each variable's checksum, and returns the name and
// the class of each opaque object, such as a table.
std::map<std::string, std::string> scan_mat_elements(const Bytes& file);

}  // namespace tandem
