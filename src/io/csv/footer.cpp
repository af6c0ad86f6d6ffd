#include "io/csv/footer.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/bytes/text.h"

namespace tandem {
namespace {

constexpr Index most_footer_lines = 20;

// Whether a line is a phrase, with no value beside it. An odd quote may close a field of the line above.
bool is_remark(std::string_view text, const CsvLayout& layout) {
  const SampleLine line = split_line(text, layout.rules.delimiter);
  if (!line[0].has_word() || is_digit(line[0].raw[0]) || std::ranges::count(text, '"') % 2 != 0) return false;
  if (layout.rules.delimiter == ' ') return line.width() > 1 && line.width() != layout.cols && !line.has_values();
  const bool is_phrase = line[0].raw.find_first_of(" :") != std::string_view::npos;
  return is_phrase && !line.has_values() && (line.width() == 1 || std::ssize(line.fields) != layout.rules.fields);
}

}  // namespace

std::size_t end_of_rows(std::string_view text, const CsvLayout& layout, std::size_t stop) {
  const std::string fillers = {' ', '\t', '\r', '\n', layout.rules.delimiter};
  const std::size_t last = text.substr(0, stop).find_last_not_of(fillers);
  return last == std::string_view::npos || last < layout.first_row ? layout.first_row : find_line_end(text, last);
}

void find_end(std::string_view text, LineSpan rows, CsvLayout& layout) {
  layout.end = end_of_rows(text, layout, text.size());
  if (layout.cols < 2 || rows.empty() || !rows[0].has_values()) return;
  // A phrase may be a row's name, unless the first column holds values or the phrase is set apart from the rows.
  const bool starts_with_values =
      is_value_column({rows.begin(), std::ranges::find_if_not(rows, &SampleLine::has_values)}, 0);
  const bool is_single_spaced = std::ranges::adjacent_find(rows, [](const SampleLine& a, const SampleLine& b) {
                                  return b.start == a.next && b.has_values();
                                }) != rows.end();
  Index remarks = 0;
  Index footer = 0;
  for (std::size_t end = layout.end; end > rows[0].next && remarks < most_footer_lines;) {
    const std::size_t start = line_start(text, end);
    const bool is_comment_line = record_at(text, start, layout.rules).kind == CsvRecord::Kind::comment;
    if (!is_comment_line && !is_remark(text.substr(start, end - start), layout)) break;
    end = end_of_rows(text, layout, start);
    ++remarks;
    if (!is_comment_line && (starts_with_values || (is_single_spaced && skip_line_end(text, end) < start))) {
      layout.end = end;
      footer = remarks;
    }
  }
  if (footer > 0) layout.notes.push_back(fmt::format("skipped {} below the data", counted(footer, "line")));
}

}  // namespace tandem
