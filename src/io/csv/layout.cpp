#include "io/csv/layout.h"

#include <algorithm>
#include <map>
#include <span>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/csv/syntax.h"
#include "io/storage/storage.h"

namespace tandem {
namespace {

constexpr std::size_t sample_lines = 200;
constexpr std::size_t sample_bytes = 1 << 18;
constexpr Index most_title_lines = 20;

struct SampleLine {
  std::vector<CsvField> fields;
  std::size_t start = 0;
  std::size_t next = 0;

  // The number of fields, without empty ones at the end.
  Index width() const {
    Index count = std::ssize(fields);
    while (count > 0 && fields[count - 1].raw.empty()) --count;
    return count;
  }
  std::string_view cell(Index col) const { return col < std::ssize(fields) ? fields[col].raw : ""; }
};

using LineSpan = std::span<const SampleLine>;

struct CsvSample {
  std::vector<SampleLine> lines;
  std::vector<std::string_view> comments;  // The comments above the first line, without their '#'.
};

SampleLine split_line(std::string_view text, char delimiter) {
  SampleLine line;
  for (FieldCursor cursor(text, delimiter); cursor.has_next() && std::ssize(line.fields) <= max_columns;) {
    line.fields.push_back(cursor.next());
  }
  return line;
}

CsvSample take_sample(std::string_view text, std::size_t start, char delimiter) {
  CsvSample sample;
  while (start < text.size() && sample.lines.size() < sample_lines) {
    if (sample.lines.size() > 2 && start - sample.lines[0].start > sample_bytes) break;
    const CsvRecord record = record_at(text, start, delimiter);
    if (record.kind == CsvRecord::Kind::data) {
      sample.lines.push_back({split_line(record.text, delimiter).fields, start, record.next});
    } else if (record.kind == CsvRecord::Kind::comment && sample.lines.empty()) {
      const std::size_t words = record.text.find_first_not_of("# \t");
      if (words != std::string_view::npos) sample.comments.push_back(record.text.substr(words));
    }
    start = record.next;
  }
  return sample;
}

bool is_word(std::string_view cell) { return !is_number(cell) && !means_missing(cell); }

// The most common number of fields. A tie goes to the earliest line.
Index usual_field_count(LineSpan lines) {
  std::map<std::size_t, Index> votes;
  for (const SampleLine& line : lines) ++votes[line.fields.size()];
  return std::ssize(
      std::ranges::max_element(lines, {}, [&](const SampleLine& line) { return votes[line.fields.size()]; })->fields);
}

// The delimiter that splits the most lines alike. A tie goes to the one that yields the most numbers.
char detect_delimiter(std::string_view text, std::size_t start) {
  char best = ',';
  std::pair<Index, Index> best_score;
  Index best_count = 0;
  for (const char delimiter : {'\t', ';', ',', '|', ' '}) {
    const std::vector<SampleLine> lines = take_sample(text, start, delimiter).lines;
    const Index count = lines.empty() ? 0 : usual_field_count(lines);
    if (count < 2) continue;
    Index alike = 0;
    Index numbers = 0;
    for (const SampleLine& line : lines) {
      if (std::ssize(line.fields) != count) continue;
      ++alike;
      numbers += std::ranges::count_if(line.fields, is_number, &CsvField::raw);
    }
    if (delimiter == ' ' && numbers == 0) continue;  // One column of phrases.
    // Commas would cut "0,1 0,7" into as many numbers, with a word between them.
    const bool is_neater = delimiter == ' ' && best == ',' && count < best_count && numbers == alike * count;
    if (std::pair(alike, numbers) > best_score || (std::pair(alike, numbers) == best_score && is_neater)) {
      best_count = count;
      best_score = {alike, numbers};
      best = delimiter;
    }
  }
  return best;
}

// Whether a number's comma could also separate thousands, as in 12,345.
bool is_ambiguous(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  const std::size_t comma = number.find(',');
  return comma >= 1 && comma <= 3 && number.size() == comma + 4 && !number.starts_with('0');
}

char detect_decimal(LineSpan lines, char delimiter) {
  Index points = 0;
  Index commas = 0;
  for (const SampleLine& line : lines) {
    for (const CsvField& field : line.fields) {
      const bool with_point = parse_number(field.raw, '.').has_value();
      const bool with_comma = parse_number(field.raw, ',').has_value();
      if (with_point && !with_comma) ++points;
      // A file is separated by semicolons because its comma is the decimal mark.
      if (with_comma && !with_point && (delimiter == ';' || !is_ambiguous(field.raw))) ++commas;
    }
  }
  return commas > points ? ',' : '.';
}

bool is_numeric_column(LineSpan lines, Index col) {
  const auto count = [&](auto is_kind) {
    return std::ranges::count_if(lines, [&](const SampleLine& line) { return is_kind(line.cell(col)); });
  };
  return count(is_number) > count(is_word);
}

// The top line's numbers, if they are whole and head columns that have no whole number; else none.
std::vector<Index> numeric_headings(const SampleLine& top, LineSpan below) {
  std::vector<Index> values;
  for (Index col = 0; col < top.width() && below.size() >= 3; ++col) {
    if (!is_number(top.cell(col))) continue;
    const auto is_whole = [&](const SampleLine& line) { return parse_integer(line.cell(col)).has_value(); };
    const std::optional<Index> value = parse_integer(top.cell(col));
    if (!value || std::ranges::any_of(below, is_whole)) return {};
    values.push_back(*value);
  }
  return values;
}

// pandas heads unnamed columns 0, 1, 2 and so on.
bool is_numbering(const SampleLine& top, LineSpan below) {
  const std::vector<Index> values = numeric_headings(top, below);
  for (Index next = 0; const Index value : values) {
    if (value != next++) return false;
  }
  return values.size() >= 3;
}

// Rising whole numbers, such as years or wavelengths, may be headings.
bool may_be_header(const SampleLine& top, LineSpan below) {
  const std::vector<Index> values = numeric_headings(top, below);
  return values.size() >= 2 && std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
}

// R's write.table gives its quoted row labels no heading at all.
bool lacks_first_name(const SampleLine& top, LineSpan below) {
  return !below.empty() && std::ranges::all_of(below, [&](const SampleLine& line) {
    return line.fields[0].is_quoted && line.fields.size() == top.fields.size() + 1 && line.width() > top.width();
  });
}

bool is_header(const SampleLine& top, LineSpan below) {
  if (std::ranges::any_of(top.fields, is_number, &CsvField::raw)) return is_numbering(top, below);
  bool has_numbers = false;
  bool recurs = false;
  for (Index col = 0; col < std::ssize(top.fields); ++col) {
    const bool is_numeric = is_numeric_column(below, col);
    if (is_numeric && is_word(top.cell(col))) return true;
    has_numbers |= is_numeric;
    recurs |= std::ranges::any_of(
        below, [&](const SampleLine& line) { return !top.cell(col).empty() && line.cell(col) == top.cell(col); });
  }
  return !has_numbers && !recurs && top.width() > 0;
}

// The header's place among the lines. Lines narrower than the table, such as a title, may lie above it.
std::optional<Index> find_header(LineSpan lines, std::optional<bool> has_header) {
  if (has_header == false) return std::nullopt;
  std::vector<Index> widths;
  for (const SampleLine& line : lines) widths.push_back(line.width());
  std::ranges::sort(widths);
  const Index usual_width = widths[widths.size() / 2];

  for (Index i = 0; i < std::min(std::ssize(lines) - 1, most_title_lines); ++i) {
    if (lines[i].width() < usual_width) {
      if (std::ranges::all_of(lines[i].fields, is_number, &CsvField::raw)) break;  // A short row is no title.
      continue;
    }
    if (is_header(lines[i], lines.subspan(i + 1))) return i;
    break;
  }
  return has_header == true || is_header(lines[0], lines.subspan(1)) ? std::optional<Index>(0) : std::nullopt;
}

std::vector<std::string> names_in(const SampleLine& line) {
  std::vector<std::string> names(line.width());
  for (std::size_t col = 0; col < names.size(); ++col) names[col] = line.fields[col].text();
  return names;
}

// NumPy and many astronomers put the header behind a '#', as the last or else the first comment.
void take_names_from_comments(const CsvSample& sample, CsvLayout& layout) {
  for (const std::string_view comment : {sample.comments.back(), sample.comments.front()}) {
    for (const char delimiter : {layout.delimiter, ',', ' '}) {
      const SampleLine line = split_line(comment, delimiter);
      if (line.width() == layout.cols && std::ranges::none_of(line.fields, is_number, &CsvField::raw)) {
        layout.names = names_in(line);
        return;
      }
    }
  }
  const Index words = split_line(sample.comments.back(), layout.delimiter).width();
  if (words > 1 && words != layout.cols && std::abs(words - layout.cols) <= 2) {
    layout.notes.push_back(fmt::format("the comment above the data has {} names for {}, so they are not used", words,
                                       counted(layout.cols, "column")));
  }
}

void check_text_options(const TextOptions& options) {
  const char delimiter = options.delimiter.value_or(',');
  if (delimiter == '"' || delimiter == '#' || is_line_end(delimiter) ||
      std::string_view("0123456789.+-eE").find(delimiter) != std::string_view::npos) {
    fail<OptionError>("{} cannot be a delimiter", in_quotes({&delimiter, 1}));
  }
  const char decimal = options.decimal.value_or('.');
  if (decimal != '.' && decimal != ',') {
    fail<OptionError>("the decimal mark is '.' or ',', not {}", in_quotes({&decimal, 1}));
  }
}

}  // namespace

CsvLayout detect_layout(std::string_view text, const TextOptions& options) {
  check_text_options(options);
  CsvLayout layout;
  std::optional<char> delimiter = options.delimiter;
  if (text.starts_with("sep=") && text.size() > 5 && is_line_end(text[5]) && !is_line_end(text[4])) {
    delimiter = delimiter.value_or(text[4]);  // Excel's hint.
    layout.first_row = next_line(text, 0);
  }
  if (!delimiter) delimiter = detect_delimiter(text, layout.first_row);
  // With a decimal comma, commas separate fields only if that is said, or shown by quotes around numbers.
  if (!options.delimiter && options.decimal == ',' && delimiter == ',' &&
      text.substr(0, sample_bytes).find('"') == std::string_view::npos) {
    delimiter = ' ';
  }

  const CsvSample sample = take_sample(text, layout.first_row, *delimiter);
  const LineSpan lines = sample.lines;
  layout.delimiter = *delimiter;
  layout.decimal = options.decimal.value_or(detect_decimal(lines, *delimiter));
  if (lines.empty()) return layout;

  const bool may_be_comment = options.header == true && !sample.comments.empty();
  const std::optional<Index> header = find_header(lines, may_be_comment ? std::nullopt : options.header);
  if (!header) {
    const Index count = usual_field_count(lines);
    for (const SampleLine& line : lines) layout.cols = std::max(layout.cols, std::min(count, line.width()));
    layout.first_row = lines[0].start;
    if (!options.header && may_be_header(lines[0], lines.subspan(1))) {
      layout.notes.emplace_back("the first line is taken for data; if it is a header, pass --header yes");
    }
    if (options.header != false && !sample.comments.empty()) take_names_from_comments(sample, layout);
    if (options.header != true || !layout.names.empty()) return layout;
  }
  const Index titles = header.value_or(0);
  const SampleLine& top = lines[titles];
  layout.names = names_in(top);
  if (lacks_first_name(top, lines.subspan(titles + 1))) layout.names.emplace(layout.names.begin());
  layout.cols = std::ssize(layout.names);
  layout.first_row = top.next;
  layout.notes.clear();
  if (titles > 0) layout.notes.push_back(fmt::format("skipped {} above the header", counted(titles, "line")));
  return layout;
}

}  // namespace tandem
