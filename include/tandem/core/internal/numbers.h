#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string_view>

#include "tandem/core/types.h"

// Numbers from text, whatever the locale. Each function gives nothing unless the whole text is one number.

namespace tandem {

// The result is correctly rounded, so one beyond the type's range is infinite or zero. "nan" and "inf" are numbers.
template <std::floating_point Real = double>
std::optional<Real> parse_number(std::string_view text, char decimal = '.');

// Decimal digits, after a minus sign if the type has one. A number that the type cannot hold gives nothing.
template <std::integral Integer = Index>
std::optional<Integer> parse_integer(std::string_view text) {
  Integer value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(end - text.size(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

}  // namespace tandem
