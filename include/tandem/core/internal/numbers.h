#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string_view>

#include "tandem/core/types.h"

// Numbers from text, whatever the locale. The whole text must be one number.

namespace tandem {

// Gives nothing for other text. Rounds correctly, to infinity or zero beyond the type's range. "nan" and "inf" parse.
template <std::floating_point Real = double>
std::optional<Real> parse_number(std::string_view text, char decimal = '.');

// Decimal digits, after a minus sign if the type has one. Gives nothing for other text, or for a number out of range.
template <std::integral Integer = Index>
std::optional<Integer> parse_integer(std::string_view text) {
  Integer value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(end - text.size(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

// The bytes in a size such as "2G", "512MiB", "1.5gb" or "4096". Throws OptionError for any other text.
std::size_t parse_memory_size(std::string_view text);

}  // namespace tandem
