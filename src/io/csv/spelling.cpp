#include "io/csv/spelling.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

#include "core/words.h"
#include "io/cells/parse_cell.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

// Calls look(column, field) for the fields of each row from the byte `start` on, until is_settled().
template <class Look, class IsSettled>
void look_at_rows(const Bytes& bytes, const CsvLayout& layout, std::size_t start, const Look& look,
                  const IsSettled& is_settled) {
  constexpr std::size_t most_held_bytes = 1 << 24;
  for (std::size_t held = start; start < layout.end && !is_settled();) {
    const CsvRecord record = record_at(bytes.view, start, layout.rules);
    FieldCursor cursor(record.text, layout.rules.delimiter);
    for (Index col = 0; record.kind == CsvRecord::Kind::data && col < layout.cols && cursor.has_next(); ++col) {
      look(col, cursor.next().raw);
    }
    start = record.next;
    if (start - held > most_held_bytes) bytes.release(std::exchange(held, start), start);
  }
}

// What the numbers of a file say about its decimal mark.
class MarkVotes {
 public:
  MarkVotes(const CsvLayout& layout, LineSpan rows) : delimiter_(layout.rules.delimiter), columns_(layout.cols) {
    for (Index col = 0; col < layout.cols; ++col) {
      columns_[col].has_words = !is_value_column(rows, col) &&
                                std::ranges::any_of(rows, [&](const SampleLine& line) { return line[col].has_word(); });
      for (const SampleLine& line : rows) add(col, line[col].raw);
    }
  }

  void add(Index col, std::string_view field) {
    ColumnMarks& column = columns_[col];
    if (column.has_words) return;
    if (field.find_first_of(".,") == std::string_view::npos) {
      column.has_small_integers |= !field.empty() && field.size() <= 3 && is_digit(field.back());
    } else if (field.size() > std::string_view("-123.456").size() && parse_number(field)) {
      ++points_;  // Too long for its point to separate thousands, and quicker to tell.
    } else {
      constexpr CellKinds marked = number_kinds & ~time_kinds;
      const bool with_point = is_among(parse_cell(field, {'.', true}).kind, marked);
      const bool with_comma = is_among(parse_cell(field, {',', true}).kind, marked);
      if (with_point != with_comma) ++(with_point ? points_ : commas_);
      if (with_point && with_comma)
        (field.find(',') != std::string_view::npos ? doubts_comma_ : column.has_points) = true;
    }
    // Where semicolons separate fields, 1.234 beside 987 may well be a count.
    doubts_point_ |= delimiter_ == ';' && column.has_points && column.has_small_integers;
  }

  bool is_settled() const { return points_ + commas_ > 0; }
  bool is_doubtful() const { return !is_settled() && (doubts_comma_ || doubts_point_); }

  // In doubt, the mark is the one that makes the doubtful numbers an error.
  Spelling spelling() const {
    const bool is_comma = is_settled() ? commas_ > points_ : doubts_point_;
    return {is_comma ? ',' : '.', is_settled()};
  }

 private:
  struct ColumnMarks {
    bool has_words = false, has_small_integers = false;
    bool has_points = false;  // As in 1.234, where they may separate thousands.
  };

  char delimiter_;
  std::vector<ColumnMarks> columns_;
  Index points_ = 0, commas_ = 0;
  bool doubts_comma_ = false, doubts_point_ = false;
};

Spelling detect_decimal(const Bytes& bytes, const CsvLayout& layout, LineSpan rows) {
  MarkVotes votes(layout, rows);
  if (rows.empty()) return votes.spelling();
  const auto look = [&](Index col, std::string_view field) { votes.add(col, field); };
  // After whole numbers, a search finds the first place where a mark could matter. A later one gets a clear error.
  constexpr std::size_t most_searched_bytes = 1 << 23;
  const std::size_t rest = rows.back().next;
  const char delimiter = layout.rules.delimiter;
  for (const char sign : std::string_view(delimiter == ',' ? "\"" : delimiter == ';' ? ",." : ",")) {
    if (votes.is_settled()) break;
    const std::string_view ahead = bytes.view.substr(rest, most_searched_bytes);
    const std::size_t found = ahead.find(sign);
    if (found == std::string_view::npos) continue;
    Index lines_left = 200;
    look_at_rows(bytes, layout, rest + line_start(ahead, found), look, [&] { return lines_left-- == 0; });
  }
  look_at_rows(bytes, layout, rest, look, [&] { return !votes.is_doubtful(); });
  return votes.spelling();
}

constexpr std::array date_orders = {DateOrder::dmy, DateOrder::mdy, DateOrder::ymd};
using DateOrders = std::bitset<date_orders.size()>;

// The orders in which `field` is a date. What is no date rules out none.
DateOrders orders_that_fit(std::string_view field) {
  DateOrders orders;
  for (std::size_t i = 0; i < date_orders.size(); ++i) {
    orders[i] = is_among(parse_cell(field, {.date_order = date_orders[i]}).kind, instant_kinds);
  }
  return orders.none() ? ~orders : orders;
}

void detect_date_orders(const Bytes& bytes, const CsvLayout& layout, LineSpan rows, std::vector<Spelling>& spellings) {
  std::vector<DateOrders> orders(layout.cols, ~DateOrders());
  std::vector<bool> is_open(layout.cols);
  for (Index col = 0; col < layout.cols; ++col) {
    bool is_ambiguous = false;
    for (const SampleLine& line : rows) {
      is_ambiguous |= line[col].kind == CellKind::ambiguous_date;
      if (is_among(line[col].kind, instant_kinds | kinds_of(CellKind::ambiguous_date))) {
        orders[col] &= orders_that_fit(line[col].raw);
      }
    }
    // 01/01/2024 is not ambiguous, but the next day will be.
    is_open[col] = orders[col].count() > 1 && (is_ambiguous || !orders[col].all()) && is_value_column(rows, col);
  }
  Index open = std::ranges::count(is_open, true);
  const auto look = [&](Index col, std::string_view field) {
    if (!is_open[col]) return;
    orders[col] &= orders_that_fit(field);
    if (orders[col].count() > 1) return;
    is_open[col] = false;
    --open;
  };
  if (open > 0) look_at_rows(bytes, layout, rows.back().next, look, [&] { return open == 0; });
  for (Index col = 0; col < layout.cols; ++col) {
    for (std::size_t i = 0; i < date_orders.size(); ++i) {
      if (orders[col].count() == 1 && orders[col][i]) spellings[col].date_order = date_orders[i];
    }
  }
}

}  // namespace

std::vector<Spelling> detect_spellings(const Bytes& bytes, const CsvLayout& layout, LineSpan rows,
                                       const TextOptions& options) {
  Spelling common = options.decimal ? Spelling{*options.decimal, true} : detect_decimal(bytes, layout, rows);
  common.date_order = options.date_order;
  common.pads_integers = layout.rules.delimiter == ' ';
  std::vector spellings(layout.cols, common);
  if (!options.date_order) detect_date_orders(bytes, layout, rows, spellings);
  return spellings;
}

}  // namespace tandem
