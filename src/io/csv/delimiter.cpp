#include "io/csv/delimiter.h"

#include <algorithm>

#include "core/words.h"
#include "io/csv/sample.h"

namespace tandem {
namespace {

// How well a delimiter splits the sample. The counts are of the lines that have the usual number of fields.
struct Split {
  char delimiter = ',';
  Index fields = 0;
  Index lines = 0, values = 0, digits = 0;
};

// Whether a delimiter would cut up one column of such values as 2020-01-01 12:00, 12 % or Jan 5, 2020.
bool cuts_values(LineSpan lines, char delimiter) {
  // Without a heading to count, 12:00:00,5 is a time and a number.
  if (delimiter != ' ' && lines[0].fields.size() > 1) return false;
  if (!lines[0].has_values() && lines.back().has_values()) lines = lines.subspan(1);
  // Two plain numbers can look like one, as 100 200 does.
  return std::ranges::all_of(lines, [&](const SampleLine& line) {
    const CellKind kind = loose_cell(without_spaces(line.text)).kind;
    return line.fields.size() == 1 || (is_value(kind) && !is_among(kind, plain_kinds));
  });
}

Split try_split(LineSpan lines, char delimiter) {
  Split split{delimiter, lines.empty() ? 0 : usual_field_count(lines)};
  if (split.fields < 2) return split;
  for (const SampleLine& line : lines) {
    if (std::ssize(line.fields) != split.fields) continue;
    ++split.lines;
    for (const SampleField& field : line.fields) {
      if (!field.has_value()) continue;
      ++split.values;
      split.digits += std::ranges::count_if(field.raw, is_digit);
    }
  }
  return split;
}

// Spaces also occur within fields, so they must do better than the best other delimiter.
bool are_spaces_better(const Split& spaces, const Split& best) {
  if (spaces.values == 0) return false;  // One column of phrases.
  // Commas would cut "0,1 0,7" into as many numbers, with a word between them.
  const bool is_neater =
      best.delimiter == ',' && spaces.values == spaces.lines * spaces.fields && spaces.digits > best.digits;
  if (spaces.lines != best.lines) return spaces.lines > best.lines;
  return is_neater || (spaces.values > best.values && spaces.digits > best.digits);
}

}  // namespace

char detect_delimiter(std::string_view text, std::size_t start) {
  Split best;
  for (const char delimiter : {'\t', ';', ',', '|', ' '}) {
    const std::vector<SampleLine> lines = take_sample(text, start, delimiter).lines;
    const Split split = try_split(lines, delimiter);
    if (split.lines == 0) continue;
    if (cuts_values(lines, delimiter)) {
      if (best.lines == 0 && delimiter == ',') best.delimiter = '\t';  // Any that the column lacks would do.
      continue;
    }
    // Commas would find more values in 1,200,300;4,500,600, but fewer of its digits.
    const bool is_better = delimiter == ' ' ? are_spaces_better(split, best)
                                            : std::pair(split.lines, split.digits) > std::pair(best.lines, best.digits);
    if (is_better) best = split;
  }
  return best.delimiter;
}

}  // namespace tandem
