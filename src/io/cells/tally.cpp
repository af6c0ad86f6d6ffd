#include "io/cells/tally.h"

#include "io/cells/time_cells.h"

namespace tandem {

void Tally::add_other(const Cell& cell) {
  switch (cell.kind) {
    case CellKind::null: ++nulls; break;
    case CellKind::mark: ++marks; break;
    case CellKind::bare_na: ++bare_nas; break;
    case CellKind::quoted_mark:
      ++quoted_marks;
      has_quoted_na |= cell.text == "NA";
      break;
    case CellKind::infinite: ++infinities; break;
    default: ++texts; has_only_codes &= cell.text.size() == 2 && std::ranges::all_of(cell.text, is_letter);
  }
}

void Tally::add(const Tally& other) {
  if (!declared) declared = other.declared;
  kinds |= other.kinds;
  has_nanoseconds |= other.has_nanoseconds;
  has_quoted_na |= other.has_quoted_na;
  has_only_codes &= other.has_only_codes;
  for (Index Tally::* count : {&Tally::numbers, &Tally::texts, &Tally::nulls, &Tally::marks, &Tally::bare_nas,
                               &Tally::quoted_marks, &Tally::infinities}) {
    this->*count += other.*count;
  }
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

ColumnType Tally::type() const {
  using enum CellKind;
  if (declared) return *declared;
  if (texts > 0 || are_incomparable(kinds)) return ColumnType::text;
  if (has(time_kinds)) return ColumnType::time;
  if (numbers == 0 || has(money_kinds | kinds_of(real, percent, infinite))) return ColumnType::real;
  // Identifiers keep their digits, even where no type of integer can.
  if (has(kinds_of(digits)) || (has(kinds_of(large_integer)) && min < 0)) return ColumnType::text;
  return has(integer_kinds) ? ColumnType::integer : ColumnType::boolean;
}

bool Tally::holds_names() const {
  if (declared == ColumnType::category) return true;
  const bool has_words = has(kinds_of(CellKind::text));
  if (declared == ColumnType::text) {
    // Frames often hold measurements and dates as text. Digits alone are as often a code.
    const CellKinds measures = number_kinds & ~(integer_kinds | kinds_of(CellKind::digits, CellKind::boolean));
    return !has(measures | ambiguous_kinds) || (has_words && texts > numbers);
  }
  // A plain number among words is more often a mistake than a name.
  return has_words && !has(plain_kinds) && (texts > numbers || !has(number_kinds & ~kinds_of(CellKind::boolean)));
}

CellKinds Tally::missing_kinds() const {
  if (!holds_names() && texts <= numbers) return gap_kinds;
  // Where NA is also quoted, as R writes the text, the bare one is R's missing value.
  const bool is_na_a_code = texts > 0 && numbers == 0 && has_only_codes && !has_quoted_na;
  return kinds_of(CellKind::null, CellKind::mark) | (is_na_a_code ? 0 : kinds_of(CellKind::bare_na));
}

ColumnSummary Tally::summary() const {
  ColumnSummary summary{
      type(), numbers, texts, nulls + marks, numbers > 0 ? min : 0, numbers > 0 ? max : 0, time_kind_of(kinds)};
  for (const auto& [kind, count] : {std::pair{CellKind::bare_na, bare_nas},
                                    {CellKind::quoted_mark, quoted_marks},
                                    {CellKind::infinite, infinities}}) {
    (is_among(kind, missing_kinds()) ? summary.missing : summary.texts) += count;
  }
  return summary;
}

}  // namespace tandem
