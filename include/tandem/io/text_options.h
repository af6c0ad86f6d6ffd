#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tandem/core/visibility.h"

namespace TANDEM_PUBLIC tandem {

// How a text table is written. The encoding is never guessed; any other unset field is inferred from the first lines.
struct TextOptions {
  std::string encoding = {};           // A name that iconv knows. Empty means UTF-8.
  std::optional<char> delimiter = {};  // A space stands for any run of spaces and tabs.
  std::optional<char> decimal = {};    // '.' or ','
  std::optional<bool> header = {};
  std::vector<std::string> names = {};  // A name for each column, in place of the file's own.
};

}  // namespace TANDEM_PUBLIC tandem
