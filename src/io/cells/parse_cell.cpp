#include "io/cells/parse_cell.h"

#include <fmt/core.h>

#include "core/words.h"
#include "io/bytes/text.h"
#include "io/cells/number_cells.h"
#include "io/cells/time_cells.h"

namespace tandem {
namespace {

std::optional<Cell> parse_word(std::string_view text, bool is_quoted) {
  if (equal_ignoring_case(text, "true")) return boolean_cell(true);
  if (equal_ignoring_case(text, "false")) return boolean_cell(false);
  if (!means_missing(text)) return std::nullopt;
  // Among texts only a mark's usual spellings count, since Na is sodium and Nan is a name.
  constexpr std::array<std::string_view, 8> usual = {"NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL"};
  if (is_quoted || (is_letter(text[0]) && std::ranges::count(usual, text) == 0)) return Cell{CellKind::quoted_mark};
  return Cell{text == "NA" ? CellKind::bare_na : CellKind::mark};
}

}  // namespace

Cell parse_cell(std::string_view text, const Spelling& spelling, bool is_quoted) {
  if (text.empty()) return {};
  std::optional<Cell> cell = parse_word(text, is_quoted);
  if (!cell) cell = parse_plain_number(text, spelling);
  if (!cell && text.find_first_of("0123456789") != std::string_view::npos) {
    cell = parse_time(text, spelling.date_order);
    if (!cell) cell = parse_formatted_number(text, spelling);
  }
  Cell found = cell.value_or(Cell{CellKind::text});
  found.text = text;
  return found;
}

Cell declared_text_cell(std::string_view text) {
  Cell cell = parse_cell(without_spaces(text), {}, /*is_quoted=*/true);
  if (is_among(cell.kind, gap_kinds)) cell = {CellKind::quoted_mark};
  cell.text = text;
  return cell;
}

std::string cell_text(const Cell& cell) {
  if (!cell.text.empty()) return std::string(cell.text);
  if (is_among(cell.kind, time_kinds)) return time_text(cell);
  switch (cell.kind) {
    case CellKind::integer: return std::to_string(cell.whole);
    case CellKind::large_integer: return std::to_string(static_cast<std::uint64_t>(cell.whole));
    case CellKind::boolean: return cell.whole != 0 ? "True" : "False";
    case CellKind::real:
    case CellKind::infinite: return fmt::format("{}", cell.number);
    default: return "";
  }
}

}  // namespace tandem
