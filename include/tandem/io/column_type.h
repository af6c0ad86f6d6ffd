#pragma once

#include <string_view>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

// A file or a frame may declare a column's type. In a text file it follows from all of the column's cells.
enum class ColumnType {
  real,
  integer,
  boolean,   // Read as a number, true is 1 and false is 0.
  time,      // Read as a number, it is seconds: since 1970 for a date or an instant.
  category,  // Text that its source declares to be one of a list of values.
  text,
};
std::string_view to_string(ColumnType type);

// An instant without a time zone counts as UTC. A time of day is the duration since midnight.
enum class TimeKind { date, instant, utc_instant, duration };

struct ColumnSummary {
  ColumnType type = ColumnType::real;
  Index numbers = 0;  // Booleans and times count as numbers.
  Index texts = 0;
  Index missing = 0;  // Empty, NaN, infinite, or a mark such as NA.
  double min = 0;     // The range of the numbers, if there are any.
  double max = 0;
  TimeKind time_kind = TimeKind::date;  // If the type is time.
};

}  // namespace TANDEM_PUBLIC tandem
