#include "io/table/missing_values.h"

#include <cfloat>

#include "core/words.h"
#include "io/cells/parse_cell.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {

Index position_named(const std::vector<std::string>& names, const std::string& column) {
  auto named = std::ranges::find(names, column);
  if (named == names.end())
    named = std::ranges::find_if(names, [&](const std::string& own) { return equal_ignoring_case(own, column); });
  return named != names.end() ? named - names.begin() : parse_integer(column).value_or(-1);
}

MissingValues::MissingValues(std::vector<std::string> given, const std::vector<std::string>& names)
    : given_(std::move(given)) {
  for (const std::string& entry : given_) {
    const std::size_t equals = entry.rfind('=');
    Value value{.text = entry.substr(equals + 1)};
    value.number = parse_cell(value.text).number;
    // A count near a whole value is another count, so only what float32 cannot mean exactly is rounded.
    const bool is_count = value.number == std::floor(value.number) && std::abs(value.number) < 0x1p63;
    if (!is_count && std::abs(value.number) <= FLT_MAX) value.rounded = static_cast<float>(value.number);
    if (equals != std::string::npos) value.col = position_named(names, entry.substr(0, equals));
    values_.push_back(std::move(value));
  }
}

void MissingValues::blank_out(Cell& cell, Index col) const {
  for (const Value& value : values_) {
    if (!value.applies_to(col)) continue;
    const bool is_word = std::isnan(value.number);
    if (is_word ? cell.text == value.text && !is_among(cell.kind, number_kinds) : value.equals(cell.number)) {
      cell = {.text = cell.text};
      return;
    }
    if (is_word && is_among(cell.kind, mark_kinds)) cell.kind = CellKind::quoted_mark;
  }
}

}  // namespace tandem
