#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/cells/time_cells.h"

namespace tandem {

// How the values of one of Arrow's scalar types are stored, and what they mean.
struct ArrowType {
  enum class Kind { null, boolean, integer, unsigned_integer, real, decimal, time, text, text_view };

  Kind kind = Kind::null;
  Index size = 0;   // The bytes of a value, or of a text's offset.
  Index scale = 0;  // A decimal's digits after the point.
  TimeKind time_kind = TimeKind::instant;
  TickUnit unit = {};

  bool is_integer() const { return kind == Kind::integer || kind == Kind::unsigned_integer; }
  bool is_text() const { return kind == Kind::text || kind == Kind::text_view; }
  bool fits_float32() const;
  Index least_buffers() const { return kind == Kind::null ? 0 : is_text() ? 3 : 2; }
  // Nothing for whole decimals, which are integers unless some are too long.
  std::optional<ColumnType> column_type() const;
};

// Gives nothing for a format string that is no scalar type, or one that no column holds.
std::optional<ArrowType> parse_arrow_type(std::string_view format);

// Names the values of such another format, as in "lists".
std::string describe_arrow_format(std::string_view format);

}  // namespace tandem
