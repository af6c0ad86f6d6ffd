#include "tandem/core/internal/numbers.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/fail.h"

namespace tandem {

template <std::floating_point Real>
std::optional<Real> parse_number(std::string_view text, char decimal) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  Real value = 0;
  const char* const end = std::to_address(text.end());
  const auto result = fast_float::from_chars_advanced(
      std::to_address(text.begin()), end, value, fast_float::parse_options(fast_float::chars_format::general, decimal));
  return result.ec != std::errc::invalid_argument && result.ptr == end ? std::optional(value) : std::nullopt;
}

template std::optional<float> parse_number(std::string_view, char);
template std::optional<double> parse_number(std::string_view, char);

std::size_t parse_memory_size(std::string_view text) {
  const std::size_t digits = std::min(text.size(), text.find_first_not_of("0123456789.eE+-"));
  double amount = parse_number(text.substr(0, digits)).value_or(0);
  std::string unit(text.substr(digits));
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  const std::size_t power = unit.empty() ? std::string::npos : std::string_view("KMGT").find(unit[0]);
  if (power != std::string::npos) {
    amount = std::ldexp(amount, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.substr(1) == "IB" ? 2 : 1);
  }
  if ((unit.empty() || unit == "B") && amount >= 1 && amount < 0x1p63) return static_cast<std::size_t>(amount);
  fail<OptionError>("'{}' is not a size, such as 512M or 2G", text);
}

}  // namespace tandem
