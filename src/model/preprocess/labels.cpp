#include "model/preprocess/labels.h"

#include <utf8proc.h>

#include <cmath>
#include <map>
#include <unordered_map>

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "tandem/core/internal/warning.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

std::string mapped_by_unicode(std::string_view text, int options) {
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, decltype(&std::free)> owner(mapped, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(mapped), size);
}

std::string in_nfc(std::string_view text) { return mapped_by_unicode(text, 0); }

std::optional<double> finite_number(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::string number_label(double number) { return fmt::format("{}", number + 0.0); }  // Adding zero turns -0 into 0.

std::string label_of(Cell cell, std::string_view text) {
  cell.text = {};
  if (is_among(cell.kind, integer_kinds)) return cell_text(cell);
  // The text of a float32 has the digits that were meant, and its double has more.
  const bool is_signed_code = cell.kind == CellKind::digits && !is_digit(text[0]) && text.size() <= 16;
  if (cell.kind == CellKind::real || is_signed_code) return number_label(finite_number(text).value_or(cell.number));
  return in_nfc(text);
}

// What is the same for all spellings of one value, such as TRUE, true and 1.
std::string meaning_of(const Cell& cell, std::string_view text) {
  if (cell.kind == CellKind::boolean) return std::to_string(cell.whole);
  if (!is_among(cell.kind, time_kinds)) return label_of(cell, without_spaces(text));
  return fmt::format("\xff{} {} {}", cell.kind == CellKind::duration, cell.whole,
                     cell.nanoseconds);  // No UTF-8 starts so.
}

void require_one_column(const Table& column) {
  if (column.cols() == 1) return;
  fail<ShapeError>("{}: classifying takes one column of labels, not {}; for numbers, pass --task regress",
                   column.source(), column.cols());
}

bool is_declared_text(const Table& column) {
  return storage_of(column).declared_type(column.file_columns()[0]) >= ColumnType::category;
}

// The kinds of cells that are missing. Only a column with a mark needs to be looked at as a whole.
CellKinds missing_kinds_in(const Table& column, const std::vector<DistinctValue>& values, const Cluster& cluster) {
  const auto is_mark = [](const DistinctValue& value) {
    return is_among(value.cell.kind, gap_kinds & ~kinds_of(CellKind::null));
  };
  if (!is_true_anywhere(cluster, std::ranges::any_of(values, is_mark))) return gap_kinds;
  const CellKinds declared_values = is_declared_text(column) ? kinds_of(CellKind::quoted_mark) : 0;
  return tally_columns(column, cluster)[0].missing_kinds() & ~declared_values;
}

std::string column_called(const Table& column) {
  const std::vector<std::string> names = column.names();
  return names.empty() || names[0].empty() ? column.source()
                                           : fmt::format("{}, column {}", column.source(), in_quotes(names[0]));
}

void warn_of_near_twins(const std::vector<std::string>& labels, const Table& column) {
  std::unordered_map<std::string, std::string_view> first_spellings;
  std::string twins;
  for (Index count = 0; const std::string& label : labels) {
    std::string folded = mapped_by_unicode(label, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    std::erase(folded, ' ');
    const auto [first, is_new] = first_spellings.emplace(std::move(folded), label);
    if (is_new || ++count > 4) continue;
    twins += count == 4 ? ", and others"
                        : fmt::format("{}{} and {}", count > 1 ? ", " : "", in_quotes(first->second), in_quotes(label));
  }
  if (twins.empty()) return;
  warn({Warning::Kind::data, fmt::format("{}: {} differ only in case or spacing, and count as different values",
                                         column_called(column), twins)});
}

std::vector<std::string> labels_of(const Table& column, std::vector<DistinctValue> values, bool trims,
                                   const Cluster& cluster) {
  const bool is_declared = is_declared_text(column);
  const CellKinds missing = missing_kinds_in(column, values, cluster);
  std::erase_if(values, [&](const DistinctValue& value) { return is_among(value.cell.kind, missing); });
  std::ranges::sort(values, {}, &DistinctValue::text);
  std::vector<std::pair<std::string, std::string>> found;  // Each meaning, with a label for it.
  std::map<std::string, std::string_view> fractions;
  bool has_warned = false;
  for (const auto& [text, cell, first_row, count] : values) {
    const std::string_view spelling = trims ? without_spaces(text) : text;
    const std::string label = is_declared ? in_nfc(spelling) : label_of(cell, spelling);
    found.emplace_back(is_declared || cell.kind == CellKind::text ? label : meaning_of(cell, text), label);
    // 3 and 3.0 are surely one label, but 1.1 and 1.10 may be two sections or versions.
    if (cell.kind != CellKind::real || label.find('.') == std::string::npos) continue;
    if (const auto [first, is_new] = fractions.emplace(label, text); !is_new && !std::exchange(has_warned, true)) {
      warn({Warning::Kind::data,
            fmt::format("{}: {} and {} are one number, and so one class; to keep them apart, put a letter before each",
                        column.source(), in_quotes(first->second), in_quotes(text))});
    }
  }
  found = all_gather_lists(cluster, found);
  std::ranges::sort(found);
  std::vector<std::pair<double, std::string>> ordered;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (i == 0 || found[i].first != found[i - 1].first)
      ordered.emplace_back(finite_number(found[i].second).value_or(HUGE_VAL), found[i].second);
  }
  std::ranges::sort(ordered);
  ordered.erase(std::ranges::unique(ordered).begin(), ordered.end());
  std::vector<std::string> labels(ordered.size());
  std::ranges::transform(ordered, labels.begin(), [](const auto& entry) { return entry.second; });
  warn_of_near_twins(labels, column);
  return labels;
}

// Finds a value among labels. Their meanings are worked out only if a value has no label of its own spelling.
class LabelFinder {
 public:
  explicit LabelFinder(const std::vector<std::string>& labels) : labels_(labels) {
    for (std::int32_t code = 0; const std::string& label : labels) by_spelling_[label] = code++;
  }

  Index by_spelling(std::string_view text) const {
    const auto found = by_spelling_.find(text);
    return found != by_spelling_.end() ? found->second : unknown_label;
  }

  Index by_meaning(const DistinctValue& value) {
    for (const std::string& text : {in_nfc(value.text), in_nfc(without_spaces(value.text))}) {
      if (const Index code = by_spelling(text); code != unknown_label) return code;
    }
    for (Index code = by_meaning_.empty() ? 0 : std::ssize(labels_); code < std::ssize(labels_); ++code) {
      by_meaning_.emplace(meaning_of(parse_cell(labels_[code]), labels_[code]), code);
    }
    if (const auto found = by_meaning_.find(meaning_of(value.cell, value.text)); found != by_meaning_.end())
      return found->second;
    // Files from before format version 4 hold long negative labels rounded.
    return value.cell.number < -0x1p53 ? by_spelling(number_label(value.cell.number)) : unknown_label;
  }

  // A frame that read 007 as an integer has lost the zeros. Gives unknown_label unless just one label has those digits.
  Index by_padded_digits(std::string_view digits) {
    for (Index code = by_digits_.empty() ? 0 : std::ssize(labels_); code < std::ssize(labels_); ++code) {
      const std::string_view label = labels_[code];
      const auto [entry, is_new] = by_digits_.emplace(
          label.substr(std::min(label.find_first_not_of('0'), std::max<std::size_t>(label.size(), 1) - 1)), code);
      if (!is_new) entry->second = unknown_label;
    }
    const auto found = by_digits_.find(digits);
    return found != by_digits_.end() ? found->second : unknown_label;
  }

 private:
  const std::vector<std::string>& labels_;
  std::unordered_map<std::string_view, Index> by_spelling_, by_digits_;
  std::unordered_map<std::string, Index> by_meaning_;
};

}  // namespace

bool is_plain_integer(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  return text == "0" || (!digits.empty() && digits[0] != '0' && std::ranges::all_of(digits, is_digit));
}

std::string label_for(const std::string& text) { return label_of(parse_cell(text), text); }

std::vector<std::string> find_labels(const Table& column, const Cluster& cluster) {
  require_one_column(column);
  const std::vector<DistinctValue> values = distinct_values(column).values;
  const CellKinds kinds = missing_kinds_in(column, values, cluster);
  std::vector<DistinctValue> missing;
  std::ranges::copy_if(values, std::back_inserter(missing),
                       [&](const DistinctValue& value) { return is_among(value.cell.kind, kinds); });
  Problems problems;
  add_missing(column, missing, "label", "", problems);
  problems.throw_if_any(column.source());
  return labels_of(column, values, /*trims=*/false, cluster);
}

std::vector<std::string> find_categories(const Table& column, const Cluster& cluster) {
  return labels_of(column, distinct_values(column).values, /*trims=*/true, cluster);
}

LabelMatch::LabelMatch(const Table& column, const std::vector<std::string>& labels) {
  require_one_column(column);
  DistinctValues distinct = distinct_values(column);
  const CellKinds missing_kinds = missing_kinds_in(column, distinct.values, {});
  const auto is_also_quoted = [&](const DistinctValue& bare) {
    return std::ranges::any_of(distinct.values, [&](const DistinctValue& other) {
      return other.cell.kind == CellKind::quoted_mark && other.text == bare.text;
    });
  };
  const bool holds_numbers =
      storage_of(column).declared_type(column.file_columns()[0]).value_or(ColumnType::text) <= ColumnType::integer;
  LabelFinder finder(labels);
  std::vector<std::int32_t> matched;
  for (const DistinctValue& value : distinct.values) {
    const CellKind kind = value.cell.kind;
    const bool is_gap = is_among(kind, missing_kinds);
    const bool may_be_label =
        !is_gap || (kind != CellKind::null && (kind == CellKind::quoted_mark || !is_also_quoted(value)));
    Index code = may_be_label ? finder.by_spelling(value.text) : unknown_label;
    if (code == unknown_label && !is_gap) code = finder.by_meaning(value);
    if (code == unknown_label && !is_gap && holds_numbers)
      code = finder.by_padded_digits(label_of(value.cell, value.text));
    if (code == unknown_label) (is_gap ? missing : unknown).push_back(value);
    matched.push_back(static_cast<std::int32_t>(code));
  }
  codes = std::move(distinct.codes);
  for (std::int32_t& code : codes) code = matched[code];
}

void add_missing(const Table& column, const std::vector<DistinctValue>& missing, std::string_view noun,
                 std::string_view remedy, Problems& problems) {
  if (missing.empty()) return;
  Index rows = 0;
  for (const DistinctValue& value : missing) rows += value.count;
  const DistinctValue& first = missing.front();
  problems.add(fmt::format("{}: the {} is missing{}{}{}", column.locate(first.first_row, 0), noun,
                           first.text.empty() ? "" : " (" + in_quotes(first.text) + ")", as_in_more_rows(rows - 1),
                           remedy));
}

std::vector<Index> encode_labels(const Table& column, const std::vector<std::string>& labels) {
  const LabelMatch match(column, labels);
  Problems problems;
  add_missing(column, match.missing, "label", "", problems);
  problems.throw_if_any(column.source());
  return {match.codes.begin(), match.codes.end()};
}

Matrix read_indicators(const Table& targets) {
  Matrix matrix = targets.read_or_nan(0, targets.rows());
  const std::span<const double> values = matrix.values<double>();
  const Index at = std::ranges::find_if(values, [](double value) { return value != 0 && value != 1; }) - values.begin();
  if (at == matrix.size()) return matrix;
  const Index row = at / targets.cols(), col = at % targets.cols();
  if (complete_rows(targets.select_columns({col}).slice(row, row + 1)).empty()) {
    fail<DataError>("{}: the value is missing; to leave such rows out, pass --missing drop", targets.locate(row, col));
  }
  fail<DataError>(
      "{}: {} is not 0 or 1, as each of a classifier's several targets must be; give one column of labels or, for "
      "numbers, pass --task regress",
      targets.locate(row, col), in_quotes(targets.text(row, col)));
}

}  // namespace tandem
