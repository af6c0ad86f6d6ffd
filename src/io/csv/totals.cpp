#include "io/csv/totals.h"

#include <cfloat>

#include "core/threads.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/cells/parse_cell.h"

namespace tandem {
namespace {

// What a number's last digit counts: 0.01 in 1,200.50, and 100 in 1.5e3.
double last_place(std::string_view number, char decimal) {
  const std::size_t mark = number.find(decimal);
  if (mark == std::string_view::npos) return 1;
  number.remove_prefix(mark + 1);
  const auto places = static_cast<double>(take_digits(number).size());
  const bool has_exponent = take_prefix(number, "e") || take_prefix(number, "E");
  return std::pow(10.0, (has_exponent ? parse_number(number).value_or(0) : 0) - places);
}

struct ColumnSum {
  double sum = 0, magnitude = 0;
  double place = HUGE_VAL;  // The finest last place, since a spreadsheet may drop zeros at the end.
  Index terms = 0;

  void add(const ColumnSum& other) {
    sum += other.sum;
    magnitude += other.magnitude;
    place = std::min(place, other.place);
    terms += other.terms;
  }

  bool equals(const ColumnSum& total) const {
    const auto count = static_cast<double>(terms);
    double rounding = terms > 0 ? count * place / 2 : 0;
    // Small whole numbers are counts, which nothing has rounded.
    if (place >= 1) rounding = std::min(rounding, magnitude / 50);
    return std::abs(sum - total.sum) <= rounding + total.place / 2 + count * DBL_EPSILON * magnitude;
  }
};

// A line that cannot be split is left for the reading of the table to report, on all ranks alike.
void add_row(std::string_view text, const CsvLayout& layout, std::vector<ColumnSum>& sums) {
  FieldCursor cursor(text, layout.rules.delimiter);
  for (Index col = 0; col < layout.cols && cursor.has_next(); ++col) {
    const Cell cell = parse_cell(cursor.next().raw, layout.spellings[col]);
    if (!is_among(cell.kind, number_kinds)) continue;
    sums[col].add({cell.number, std::abs(cell.number), last_place(cell.text, layout.spellings[col].decimal), 1});
  }
}

}  // namespace

std::optional<std::string_view> label_of_totals(std::string_view text, char delimiter) {
  for (FieldCursor cursor(text, delimiter); cursor.has_next();) {
    const std::string_view field = cursor.next().raw;
    std::string_view label = field;
    take_suffix(label, ":");
    for (const std::string_view word : {"total", "totals", "grand total", "overall total", "sum", "sums", "summe",
                                        "gesamt", "totale", "totaal", "somme", "suma"}) {
      if (equal_ignoring_case(without_spaces(label), word)) return field;
    }
  }
  return std::nullopt;
}

bool ends_with_sums(const Bytes& bytes, const CsvLayout& layout, const RowOffsets& offsets, const Cluster& cluster) {
  // The parts follow from the rows alone, so that any number of threads and ranks gives the same sums.
  constexpr Index most_parts = 64;
  const Index rows = offsets.rows() - 1;
  const Index parts = std::min(most_parts, ceil_div(rows, 1000));
  const auto share = equal_share(parts, cluster.rank(), cluster.size());
  std::vector own(share.second - share.first, std::vector<ColumnSum>(layout.cols));
  parallel_for(std::ssize(own), [&](Index task) {
    const auto [first, last] = equal_share(rows, share.first + task, parts);
    for (Index row = first; row < last; ++row) add_row(bytes.view.substr(offsets[row]), layout, own[task]);
    bytes.release(offsets[first], offsets[last]);
  });
  std::vector<ColumnSum> sums(layout.cols);
  for (const std::vector<ColumnSum>& part : all_gather_lists(cluster, own)) {
    for (Index col = 0; col < layout.cols; ++col) sums[col].add(part[col]);
  }

  std::vector<ColumnSum> totals(layout.cols);
  add_row(bytes.view.substr(offsets[rows]), layout, totals);
  bool has_sum = false;
  for (Index col = 0; col < layout.cols; ++col) {
    if (totals[col].terms == 0) continue;
    if (!sums[col].equals(totals[col])) return false;
    // A column of zeros, or of one number, says nothing.
    has_sum |= sums[col].magnitude > 0 && (sums[col].terms > 1 || rows == 1);
  }
  return has_sum;
}

}  // namespace tandem
