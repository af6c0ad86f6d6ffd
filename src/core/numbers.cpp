#include "tandem/core/internal/numbers.h"

#include <fast_float/fast_float.h>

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

}  // namespace tandem
