#pragma once

#include <optional>
#include <string_view>

#include "tandem/core/types.h"

namespace tandem {

// What comes before a table: the lines that the user skips, and those that the writing program is known to add.
struct Preamble {
  enum class Writer { unknown, labview, campbell };
  Writer writer = Writer::unknown;
  std::size_t end = 0;
  std::optional<char> delimiter = {};  // If the preamble tells it.
};

Preamble find_preamble(std::string_view text, Index skip_lines);

}  // namespace tandem
