#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/csv/syntax.h"
#include "tandem/io/table.h"

namespace tandem {

// How a text table is laid out.
struct CsvLayout {
  Dialect dialect;
  Index cols = 0;             // 0 if there is nothing but blank lines and comments.
  std::size_t first_row = 0;  // Where the data start.
  std::vector<std::string> names;
  std::vector<std::string> notes;
};

// Works out from the first lines whatever the options leave open.
CsvLayout detect_layout(std::string_view text, const TextOptions& options);

}  // namespace tandem
