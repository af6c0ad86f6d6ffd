#include "io/csv/sample.h"

#include <algorithm>
#include <map>

#include "io/storage/storage.h"

namespace tandem {
namespace {

constexpr std::size_t sample_lines = 200;
constexpr std::size_t sample_bytes = 1 << 18;
constexpr std::size_t most_comment_bytes = 1 << 22;

// Adds lines from the byte `start` on, and returns the first comments that may be rows, such as "#00ff00,1".
std::vector<SampleLine> add_lines(std::string_view text, std::size_t start, CsvSample& sample) {
  std::vector<SampleLine> tagged;
  std::vector<SampleLine>& lines = sample.lines;
  while (start < text.size() && lines.size() < sample_lines) {
    if (lines.size() > 2 && start - lines[0].start > sample_bytes) break;
    if (tagged.size() == sample_lines && start - tagged[0].start > most_comment_bytes) break;
    const CsvRecord record = record_at(text, start, sample.rules);
    const auto split = [&] {
      return SampleLine{record.text, split_line(record.text, sample.rules.delimiter).fields, start, record.next};
    };
    // CloudCompare writes its names behind two slashes.
    const bool is_slashed = lines.empty() && record.text.starts_with("//") && !split().has_values();
    if (record.kind == CsvRecord::Kind::comment || is_slashed) {
      const std::size_t words = record.text.find_first_not_of(is_slashed ? "/ \t" : "# \t");
      if (lines.empty() && words != std::string_view::npos) sample.comments.push_back(record.text.substr(words));
      if (tagged.size() < sample_lines && starts_with_tag(record.text)) tagged.push_back(split());
    } else if (record.kind == CsvRecord::Kind::data) {
      lines.push_back(split());
    }
    start = record.next;
  }
  return tagged;
}

// Sets the rules by which a line that starts with '#' is a row. If all rows do, only `tagged` shows their shape.
void learn_row_shape(LineSpan lines, LineSpan tagged, RowRules& rules) {
  const auto first_row = std::ranges::find_if(lines, &SampleLine::has_values);
  LineSpan rows(first_row, lines.end());
  rules.fields = usual_field_count(!rows.empty() ? rows : !lines.empty() ? lines.last(1) : tagged);
  rules.starts_with_text = !is_value_column(rows, 0);
  if (rows.empty()) rows = tagged;
  for (Index col = 1; col < rules.fields && rules.starts_with_text; ++col) {
    if (is_value_column(rows, col)) rules.value_columns.push_back(col);
  }
}

}  // namespace

Index SampleLine::width() const {
  Index count = std::ssize(fields);
  while (count > 0 && fields[count - 1].raw.empty()) --count;
  return count;
}

bool SampleLine::has_values() const { return std::ranges::any_of(fields, &SampleField::has_value); }

SampleLine split_line(std::string_view text, char delimiter) {
  SampleLine line{text};
  for (FieldCursor cursor(text, delimiter); cursor.has_next() && std::ssize(line.fields) <= max_columns;) {
    const CsvField field = cursor.next();
    const Cell cell = loose_cell(field.raw);
    line.fields.push_back({field, cell.kind, cell.number});
  }
  return line;
}

CsvSample take_sample(std::string_view text, std::size_t start, char delimiter) {
  CsvSample sample{{.delimiter = delimiter}};
  std::vector<SampleLine> tagged = add_lines(text, start, sample);
  if (sample.lines.empty() && tagged.size() < 2) return sample;
  learn_row_shape(sample.lines, tagged, sample.rules);
  std::erase_if(tagged, [&](const SampleLine& line) {
    return record_at(text, line.start, sample.rules).kind != CsvRecord::Kind::data;
  });
  if (tagged.empty()) return sample;

  // Above a header they are comments after all. Among words alone, they are rows only if more of their kind follow.
  std::size_t first = tagged[0].start;
  if (!sample.lines.empty()) {
    const SampleLine& top = sample.lines[0];
    const bool are_rows = sample.rules.value_columns.empty() ? tagged.back().start > top.start : top.has_values();
    first = are_rows ? std::min(first, top.start) : top.start;
  }
  std::erase_if(sample.comments, [&](std::string_view comment) { return comment.data() >= text.data() + first; });
  sample.lines.clear();
  add_lines(text, first, sample);
  return sample;
}

Index usual_field_count(LineSpan lines) {
  std::map<std::size_t, Index> votes;
  for (const SampleLine& line : lines) ++votes[line.fields.size()];
  return std::ssize(
      std::ranges::max_element(lines, {}, [&](const SampleLine& line) { return votes[line.fields.size()]; })->fields);
}

bool is_value_column(LineSpan lines, Index col) {
  Index balance = 0;
  for (const SampleLine& line : lines) balance += line[col].has_value() ? 1 : line[col].has_word() ? -1 : 0;
  return balance > 0;
}

}  // namespace tandem
