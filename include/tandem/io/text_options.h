#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

// The order of the day, the month and the year in dates such as 01/02/2024.
enum class DateOrder { dmy, mdy, ymd };
DateOrder parse_date_order(std::string_view name);

// How a text table is written. The encoding is never guessed; any other unset field is inferred from the first lines.
struct TextOptions {
  std::string encoding = {};           // A name that iconv knows. Empty means UTF-8.
  std::optional<char> delimiter = {};  // A space stands for any run of spaces and tabs.
  std::optional<char> decimal = {};    // '.' or ','
  std::optional<bool> header = {};
  std::optional<DateOrder> date_order = {};  // Needed only if the dates do not show it.
  Index skip_lines = 0;                      // The lines of a preamble, which come before the header.
  bool keeps_empty_rows = false;  // A line of empty fields among the data is a row of missing values, not left out.

  // These two apply to every format.
  std::vector<std::string> names = {};           // A name for each column, in place of the file's own.
  std::vector<std::string> missing_values = {};  // As Table::with_missing_values() takes them.
};

}  // namespace TANDEM_PUBLIC tandem
