#pragma once

#include <string>

#include "io/cells/cell.h"
#include "tandem/io/column_type.h"

// Dates, instants and durations. docs/tables.md lists their spellings.

namespace tandem {

// Without an `order`, a date such as 01/02/2024 is read only if one order alone makes it a date, or both the same.
std::optional<Cell> parse_time(std::string_view text, std::optional<DateOrder> order);

// What binary data count their times in. At most one field differs from its default.
struct TickUnit {
  std::int64_t per_second = 1;
  std::int64_t seconds = 1;
  std::int64_t months = 0;  // The calendar's months, for an instant.

  bool operator==(const TickUnit&) const = default;
};

// One time gives the same number in every unit, and as text. A time whose seconds overflow is infinite.
Cell time_cell(TimeKind kind, std::int64_t ticks, const TickUnit& unit);

// The TimeKind that holds all of these kinds of cells.
TimeKind time_kind_of(CellKinds kinds);

// ISO 8601 for a date or an instant, and H:MM:SS for a duration.
std::string time_text(const Cell& time);

}  // namespace tandem
