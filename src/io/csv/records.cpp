#include "io/csv/records.h"

#include <algorithm>

#include "io/bytes/text.h"
#include "io/cells/number_cells.h"
#include "io/cells/parse_cell.h"

namespace tandem {
namespace {

// The minus, the point and digits, in one test: a branch on a number's sign would be mispredicted in every other row.
constexpr bool starts_number(char c) { return c >= '-' && c <= '9'; }

// Whether the record at the start of `text` has a row's fields, and not just words where the table has values.
bool has_shape_of_row(std::string_view text, const RowRules& rules) {
  bool fits = rules.value_columns.empty();
  Index col = 0;
  for (FieldCursor cursor(text, rules.delimiter); cursor.has_next(); ++col) {
    const CsvField field = cursor.next();
    if (field.is_malformed || (col >= rules.fields && !field.raw.empty())) return false;
    if (!fits && std::ranges::binary_search(rules.value_columns, col)) {
      fits = loose_cell(field.raw).kind != CellKind::text;
    }
  }
  return fits && col >= rules.fields;
}

// `line` starts `rest`, and has a '#' before any other text.
[[gnu::noinline]] bool is_comment(std::string_view line, std::string_view rest, const RowRules& rules) {
  // A spreadsheet's error, such as #N/A, is a cell.
  if (means_missing(FieldCursor(line, rules.delimiter).next().raw)) return false;
  return !rules.starts_with_text || !starts_with_tag(line) || !has_shape_of_row(rest, rules);
}

CsvRecord::Kind kind_of(std::string_view line, std::string_view rest, const RowRules& rules) {
  using enum CsvRecord::Kind;
  const char delimiter = rules.delimiter;
  const auto* const first = std::ranges::find_if(line, [&](char c) { return c != ' ' && c != '\t' && c != delimiter; });
  if (first == line.end()) {
    const Index fields = std::ranges::count(line, delimiter) + 1;
    if (delimiter == ' ' || fields < std::max<Index>(rules.fields, 2)) return blank;
    return rules.keeps_empty_rows ? data : empty_row;
  }
  if (starts_number(*first)) return data;
  if (*first == '#') return is_comment(line, rest, rules) ? comment : data;
  take_prefix(line, "\xef\xbb\xbf");  // Each of the joined files may have had a byte-order mark.
  return std::ranges::count(rules.headings, line) > 0 ? heading : data;
}

}  // namespace

Cell loose_cell(std::string_view text) {
  if (const std::optional<Cell> plain = parse_plain_number(text, {})) return *plain;
  const Cell cell = parse_cell(text, {'.', true});
  return cell.kind == CellKind::ambiguous_number ? parse_cell(text, {',', true}) : cell;
}

bool starts_with_tag(std::string_view line) {
  line = without_spaces(line);
  return line.size() > 1 && line[0] == '#' && line[1] != '#' && line[1] != ' ' && line[1] != '\t';
}

// Inlining the search for the line's end saves a third of the time of finding rows.
[[gnu::flatten]] CsvRecord record_at(std::string_view text, std::size_t start, const RowRules& rules) {
  std::size_t end = find_line_end(text, start);
  const std::string_view rest = text.substr(start);
  const std::string_view line = rest.substr(0, end - start);
  const CsvRecord::Kind kind = kind_of(line, rest, rules);
  if (kind == CsvRecord::Kind::data && line.find('"') != std::string_view::npos) {
    FieldCursor cursor(rest, rules.delimiter);
    while (cursor.has_next()) cursor.next();
    end = cursor.position() - text.data();
  }
  return {kind, rest.substr(0, end - start), skip_line_end(text, end)};
}

}  // namespace tandem
