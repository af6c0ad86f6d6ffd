#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/cells/cell.h"
#include "tandem/core/types.h"
#include "tandem/io/text_options.h"

namespace tandem {

struct CsvLayout {
  char delimiter = ',';  // A space stands for any run of spaces and tabs.
  char decimal = '.';
  Index cols = 0;             // 0 if there is nothing but blank lines and comments.
  std::size_t first_row = 0;  // The byte at which the data start.
  std::vector<std::string> names;
  std::vector<std::string> notes;
  std::vector<Spelling> spellings = {};  // For each column, with the layout's decimal mark.
};

// Works out from the first lines whatever the options leave open.
CsvLayout detect_layout(std::string_view text, const TextOptions& options);

}  // namespace tandem
