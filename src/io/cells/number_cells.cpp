#include "io/cells/number_cells.h"

#include <array>
#include <string>

#include "core/words.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

constexpr std::string_view unicode_minus = "\u2212";
constexpr std::array<std::string_view, 4> blanks = {" ", "\u00a0", "\u202f", "\u2009"};

void trim_blanks(std::string_view& text) {
  for (const std::string_view blank : blanks) {
    while (take_prefix(text, blank) || take_suffix(text, blank)) {
    }
  }
}

// Removes a leading sign, and returns whether it was a minus.
bool take_minus(std::string_view& text) {
  return !take_prefix(text, "+") && (take_prefix(text, "-") || take_prefix(text, unicode_minus));
}

// Removes a per cent sign from the end, or a currency's sign from either end.
std::optional<CellKind> take_unit(std::string_view& number) {
  using enum CellKind;
  if (take_suffix(number, "%")) return percent;
  using Currency = std::pair<std::string_view, CellKind>;
  for (const auto& [sign, kind] : {Currency{"$", dollars}, {"\u20ac", euros}, {"\u00a3", pounds}, {"\u00a5", yen}}) {
    if (take_prefix(number, sign) || take_suffix(number, sign)) return kind;
  }
  return std::nullopt;
}

std::string_view thousands_separator_at(std::string_view text, char decimal) {
  if (text.starts_with(decimal == '.' ? ',' : '.') || text.starts_with('\'')) return text.substr(0, 1);
  if (text.starts_with("\u2019")) return "\u2019";
  const auto* const blank = std::ranges::find_if(blanks, [&](std::string_view own) { return text.starts_with(own); });
  return blank != blanks.end() ? *blank : "";
}

// Rewrites the exponents of 0.25D+01, of 2.5e−3, and of 0.25-114, where three digits leave Fortran no room for a letter.
void respell_exponent(std::string& number) {
  if (const std::size_t minus = number.find(unicode_minus); minus != std::string::npos) {
    number.replace(minus, unicode_minus.size(), "-");
  }
  const std::size_t mark = number.find('.');
  const std::size_t end = number.find_first_of("dD+-");
  if (end == std::string::npos || end <= mark) return;
  if (number[end] == 'd' || number[end] == 'D') {
    number[end] = 'e';
  } else if (mark <= 1 && end > mark + 2 && is_digit(number[end - 1]) && number.size() == end + 4 &&
             number[end + 1] != '0') {
    number.insert(end, "e");
  }
}

struct Respelled {
  std::string plain;          // As parse_number() reads it.
  bool is_ambiguous = false;  // With the other decimal mark it is another number.
};

// An unsigned number without the separators of its thousands. Groups have three digits or, as in 12,34,567, two.
std::optional<Respelled> respell(std::string_view text, char decimal) {
  Respelled number{std::string(take_digits(text))};
  if (const std::string_view separator = thousands_separator_at(text, decimal); !separator.empty()) {
    if (number.plain.empty() || number.plain.size() > 3 || number.plain[0] == '0') return std::nullopt;
    std::string sizes;
    while (take_prefix(text, separator)) {
      const std::string_view group = take_digits(text);
      number.plain += group;
      sizes += group.size() == 3 ? '3' : group.size() == 2 ? '2' : '?';
    }
    const std::size_t regular = sizes.find_first_not_of(sizes[0] == '2' && separator == "," ? '2' : '3');
    if (sizes.back() != '3' || regular < sizes.size() - 1) return std::nullopt;
    number.is_ambiguous = sizes == "3" && text.empty() && (separator == "," || separator == ".");
  }
  if (number.plain.empty() && !text.starts_with(decimal)) return std::nullopt;
  number.plain += text;
  respell_exponent(number.plain);
  return parse_number(number.plain, decimal) ? std::optional(number) : std::nullopt;
}

}  // namespace

Cell whole_number_cell(std::string_view text, double value, const Spelling& spelling) {
  Cell cell = real_cell(value);
  if (std::isnan(value)) cell.kind = text == "Nan" ? CellKind::quoted_mark : CellKind::mark;
  const std::string_view digits = text.substr(text[0] == '-' || text[0] == '+' ? 1 : 0);
  if (cell.kind == CellKind::real && std::ranges::all_of(digits, is_digit)) {
    if (digits.size() > (spelling.pads_integers ? 2 : 1) && digits[0] == '0') {
      cell.kind = CellKind::digits;
    } else if (digits.size() <= 15) {
      cell = {CellKind::integer, 0, value, static_cast<std::int64_t>(value)};
    } else if (text[0] == '-') {
      const std::optional<std::int64_t> integer = parse_integer(text);
      cell = integer ? integer_cell(*integer) : Cell{CellKind::digits, 0, value};
    } else {
      const std::optional<std::uint64_t> integer = parse_integer<std::uint64_t>(digits);
      cell = integer ? unsigned_cell(*integer) : Cell{CellKind::digits, 0, value};
    }
  }
  cell.text = text;
  return cell;
}

std::optional<Cell> parse_plain_number(std::string_view text, const Spelling& spelling) {
  const std::optional<double> value = parse_number(text, spelling.decimal);
  if (!value) return std::nullopt;
  Cell cell;
  set_plain_number(cell, text, *value, spelling);
  return cell;
}

std::optional<Cell> parse_formatted_number(std::string_view text, const Spelling& spelling) {
  constexpr std::size_t longest = 100;
  if (text.size() > longest) return std::nullopt;
  trim_blanks(text);
  // Accountants put a debt in brackets. Without a currency, brackets may as well hold a footnote or a pair.
  const bool is_debt = text.starts_with('(') && text.ends_with(')');
  if (is_debt) text = text.substr(1, text.size() - 2);
  bool is_negative = is_debt || take_minus(text);
  const std::optional<CellKind> unit = take_unit(text);
  if (is_debt && !is_among(unit.value_or(CellKind::text), money_kinds)) return std::nullopt;
  if (unit) trim_blanks(text);
  if (unit && !is_negative) is_negative = take_minus(text);

  const std::optional<Respelled> number = respell(text, spelling.decimal);
  const std::optional<Respelled> other = respell(text, spelling.decimal == '.' ? ',' : '.');
  if (!number && !other) return std::nullopt;
  // Few prices have three decimals, so even a point may well separate their thousands.
  const bool is_doubtful_price = other && other->is_ambiguous && is_among(unit.value_or(CellKind::text), money_kinds);
  if (!number || ((number->is_ambiguous || is_doubtful_price) && !spelling.is_decimal_known))
    return Cell{CellKind::ambiguous_number};
  std::optional<Cell> cell = parse_plain_number(std::string(is_negative ? 1 : 0, '-') + number->plain, spelling);
  if (cell && unit && std::isfinite(cell->number)) cell->kind = *unit;
  if (cell) cell->text = {};
  return cell;
}

}  // namespace tandem
