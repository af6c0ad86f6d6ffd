#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string_view>

#include "tandem/io/text_options.h"

namespace tandem {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// What a cell holds, as far as the cell alone can show.
enum class CellKind : std::uint8_t {
  null,         // Empty, NaN in binary data, a frame's null, or a value that the user calls missing.
  mark,         // A usual word for a missing value, such as N/A.
  bare_na,      // NA without quotes, which is also a code of two letters.
  quoted_mark,  // Such a word in quotes, in a frame or in an odd case. It is missing only among numbers.
  infinite,
  integer,
  large_integer,  // From 2^63 up to 2^64.
  digits,         // A whole number that no integer keeps whole: it has leading zeros, or is too long.
  real,
  boolean,
  percent,
  dollars,
  euros,
  pounds,
  yen,
  date,
  instant,
  utc_instant,
  duration,
  ambiguous_number,  // Its value depends on which mark is the decimal one.
  ambiguous_date,    // Its value depends on the order of its parts, or on a time zone's name.
  text,
};
constexpr std::size_t cell_kind_count = static_cast<std::size_t>(CellKind::text) + 1;

// A set of kinds.
using CellKinds = std::uint32_t;

template <class... Kinds>
constexpr CellKinds kinds_of(Kinds... kinds) {
  return ((CellKinds{1} << static_cast<int>(kinds)) | ...);
}

constexpr bool is_among(CellKind kind, CellKinds kinds) { return (kinds_of(kind) & kinds) != 0; }

constexpr CellKinds mark_kinds = kinds_of(CellKind::mark, CellKind::bare_na, CellKind::quoted_mark);
constexpr CellKinds gap_kinds = mark_kinds | kinds_of(CellKind::null, CellKind::infinite);
constexpr CellKinds integer_kinds = kinds_of(CellKind::integer, CellKind::large_integer);
constexpr CellKinds plain_kinds = integer_kinds | kinds_of(CellKind::digits, CellKind::real);
constexpr CellKinds money_kinds = kinds_of(CellKind::dollars, CellKind::euros, CellKind::pounds, CellKind::yen);
constexpr CellKinds instant_kinds = kinds_of(CellKind::date, CellKind::instant, CellKind::utc_instant);
constexpr CellKinds time_kinds = instant_kinds | kinds_of(CellKind::duration);
constexpr CellKinds number_kinds =
    plain_kinds | money_kinds | time_kinds | kinds_of(CellKind::boolean, CellKind::percent);
constexpr CellKinds ambiguous_kinds = kinds_of(CellKind::ambiguous_number, CellKind::ambiguous_date);

// Whether numbers of these kinds cannot share a column, as 12% and 0.12 cannot, or a date and a count.
constexpr bool are_incomparable(CellKinds kinds) {
  const CellKinds counts = plain_kinds | money_kinds | kinds_of(CellKind::boolean);
  int families = 0;
  for (const CellKinds family : {counts, kinds_of(CellKind::percent), instant_kinds, kinds_of(CellKind::duration)}) {
    families += (kinds & family) != 0 ? 1 : 0;
  }
  return families > 1 || std::popcount(kinds & money_kinds) > 1;
}

struct Cell {
  CellKind kind = CellKind::null;
  std::int32_t nanoseconds = 0;  // What a time has beyond `whole`.
  double number = not_a_number;  // Finite if the kind is among number_kinds.
  std::int64_t whole = 0;        // An integer or a boolean exactly, or a time's seconds rounded down.
  std::string_view text = {};    // As it is written. Empty for a number in binary data.
};

// How the cells of a column of text are written.
struct Spelling {
  char decimal = '.';
  bool is_decimal_known = false;  // Only then is the other mark in 1,200 known to separate thousands.
  std::optional<DateOrder> date_order = {};
  bool pads_integers = false;  // Two digits such as 01 are an integer that is padded to align its column.
};

// The cells of binary data.
inline Cell real_cell(double value) {
  return {std::isfinite(value) ? CellKind::real : std::isnan(value) ? CellKind::null : CellKind::infinite, 0, value};
}
inline Cell integer_cell(std::int64_t value) { return {CellKind::integer, 0, static_cast<double>(value), value}; }
inline Cell unsigned_cell(std::uint64_t value) {
  return {value >> 63 != 0 ? CellKind::large_integer : CellKind::integer, 0, static_cast<double>(value),
          static_cast<std::int64_t>(value)};
}
inline Cell boolean_cell(bool value) { return {CellKind::boolean, 0, value ? 1.0 : 0.0, value ? 1 : 0}; }

}  // namespace tandem
