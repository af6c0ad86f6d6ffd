#include "io/csv/header.h"

#include <algorithm>
#include <functional>
#include <set>

#include "io/bytes/text.h"

namespace tandem {
namespace {

CellKinds kinds_in_column(LineSpan lines, Index col) {
  CellKinds kinds = 0;
  for (const SampleLine& line : lines) kinds |= kinds_of(line[col].kind);
  return kinds;
}

// Whether a value cannot belong to the column below it, as a date over counts cannot, or the name "true" over reals.
bool is_foreign(CellKind kind, CellKinds column) {
  constexpr CellKinds dates = instant_kinds | kinds_of(CellKind::ambiguous_date);
  for (const CellKinds family : {dates, kinds_of(CellKind::duration), kinds_of(CellKind::boolean)}) {
    if (is_among(kind, family)) return (column & family) == 0 && (column & plain_kinds) != 0;
  }
  return false;
}

// The numbers of a top line, which may be headings such as years or wavelengths.
class TopNumbers {
 public:
  TopNumbers(const SampleLine& top, std::vector<Index> columns, LineSpan below)
      : top_(top), columns_(std::move(columns)), below_(below) {}

  LineRole role() const {
    const std::size_t count = columns_.size();
    if (count == 0 || below_.empty() || !is_monotonic(top_)) return LineRole::data;
    const double first = at(top_, 0);
    const double step = count > 1 ? at(top_, 1) - first : 0;
    const bool is_even = has_step(step);
    const bool is_whole = std::ranges::all_of(columns_, [&](Index col) { return is_integer(top_[col]); });
    const bool heads_fractions = is_whole && below_.size() >= 3 && count_below(is_integer) == 0;

    // pandas heads unnamed columns 0, 1, 2 and so on, and its row labels with nothing.
    const bool has_labels = top_[0].raw.empty() && below_[0][0].raw == "0";
    if (is_whole && first == 0 && step == 1 && is_even && (has_labels || (heads_fractions && count >= 3))) {
      return LineRole::header;
    }
    if (is_whole && is_year(first) && is_year(at(top_, count - 1))) {
      const Index years = count_below([](const SampleField& field) { return is_year(field.number); });
      const bool stand_out = 2 * years < count_below(&SampleField::has_value);
      if (stand_out && is_even && std::abs(step) == 1) return LineRole::numeric_header;
      if (stand_out && count > 1 && (is_even ? std::abs(step) <= 10 : count > 3)) return LineRole::doubtful;
      if (count == 1 && top_.width() > 1 && below_.size() >= 3 && lie_far_out()) return LineRole::doubtful;
    }
    if (count >= 3 && below_.size() >= 2) {
      // So many numbers are hardly in order by chance.
      const bool is_ordered_alone =
          count >= (is_even ? 5 : 8) &&
          std::ranges::none_of(below_, [&](const SampleLine& line) { return is_monotonic(line); });
      if (is_ordered_alone || lie_far_out()) return LineRole::doubtful;
    }
    return heads_fractions && step > 0 ? LineRole::likely_data : LineRole::data;
  }

 private:
  static bool is_year(double number) { return number >= 1800 && number <= 2100; }
  static bool is_integer(const SampleField& field) { return parse_integer(field.raw).has_value(); }
  double at(const SampleLine& line, std::size_t i) const { return line[columns_[i]].number; }

  bool is_monotonic(const SampleLine& line) const {
    for (std::size_t i = 1; i < columns_.size(); ++i) {
      if (!((at(line, i) - at(line, i - 1)) * (at(line, 1) - at(line, 0)) > 0)) return false;
    }
    return true;
  }

  bool has_step(double step) const {
    for (std::size_t i = 1; i < columns_.size(); ++i) {
      if (std::abs(at(top_, i) - at(top_, i - 1) - step) > 1e-6 * std::abs(step)) return false;
    }
    return true;
  }

  template <class Test>
  Index count_below(const Test& test) const {
    Index count = 0;
    for (const SampleLine& line : below_) {
      for (const Index col : columns_) count += std::invoke(test, line[col]) ? 1 : 0;
    }
    return count;
  }

  // Whether each is further from the numbers below than ten times the range of those.
  bool lie_far_out() const {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    for (const SampleLine& line : below_) {
      for (const Index col : columns_) {
        low = std::fmin(low, line[col].number);
        high = std::fmax(high, line[col].number);
      }
    }
    return high > low && std::ranges::all_of(columns_, [&](Index col) {
             return std::max(top_[col].number - high, low - top_[col].number) > 10 * (high - low);
           });
  }

  const SampleLine& top_;
  std::vector<Index> columns_;
  LineSpan below_;
};

bool are_names(const SampleLine& top, LineSpan below) {
  bool has_values = false;
  bool recurs = false;
  for (Index col = 0; col < std::ssize(top.fields); ++col) {
    const bool holds_values = is_value_column(below, col);
    if (holds_values && top[col].has_word()) return true;
    has_values |= holds_values;
    recurs |= !top[col].raw.empty() &&
              std::ranges::any_of(below, [&](const SampleLine& line) { return line[col].raw == top[col].raw; });
  }
  return !has_values && !recurs && top.width() > 0;
}

}  // namespace

LineRole role_of(const SampleLine& top, LineSpan below) {
  if (!top.has_values()) return are_names(top, below) ? LineRole::header : LineRole::data;
  Index names = 0;  // The fields that cannot belong to their columns.
  Index values = 0;
  std::vector<Index> numbers;
  for (Index col = 0; col < top.width(); ++col) {
    const SampleField field = top[col];
    const CellKinds kinds = kinds_in_column(below, col);
    const bool has_only_values = !is_among(CellKind::text, kinds) && is_value_column(below, col);
    if (has_only_values && (field.has_word() || is_foreign(field.kind, kinds))) {
      ++names;
    } else if (field.has_value()) {
      ++values;
      if (is_among(field.kind, plain_kinds)) numbers.push_back(col);
    }
  }
  const bool are_all_plain = std::ssize(numbers) == values;
  const LineRole role = are_all_plain ? TopNumbers(top, std::move(numbers), below).role() : LineRole::data;
  if (names == 0 || role >= LineRole::numeric_header) return role;
  // A row may have one mark for a missing value in many columns, but names differ.
  std::set<std::string_view> distinct;
  for (Index col = 0; col < top.width(); ++col) distinct.insert(top[col].raw);
  const bool is_clear = role != LineRole::data || (names > values && std::ssize(distinct) == top.width());
  return is_clear ? LineRole::numeric_header : LineRole::doubtful;
}

bool lacks_first_name(const SampleLine& top, LineSpan below, char delimiter) {
  const auto is_wider = [&](const SampleLine& line) { return line.width() > top.width(); };
  const auto has_one_more = [&](const SampleLine& line) { return line.fields.size() == top.fields.size() + 1; };
  if (!std::ranges::any_of(below, is_wider) || !std::ranges::all_of(below, has_one_more)) return false;
  if (std::ranges::all_of(below, [](const SampleLine& line) { return line[0].is_quoted; })) return true;
  // Bare labels are distinct names or row numbers. A comma after any other number is more likely a decimal mark.
  std::set<std::string_view> labels;
  for (Index row = 1; const SampleLine& line : below) {
    const bool is_row_number = line[0].kind == CellKind::integer && (delimiter != ',' || line[0].number == row++);
    if ((!is_row_number && !line[0].has_word()) || !labels.insert(line[0].raw).second) return false;
  }
  return top.width() > 1 && below.size() > 1;
}

}  // namespace tandem
