// Weka's ARFF: a header that declares each attribute, and then a line of values for each row.

#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats.h"

namespace tandem {
namespace {

struct ArffValue {
  std::string text;
  bool is_quoted = false;
};

// Removes the next value from `line`. Gives nothing at the end of the line, at a comment, or at a quote that stays open.
std::optional<ArffValue> take_arff_value(std::string_view& line, std::string_view stops = ", \t%") {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(", \t")));
  if (line.starts_with('%')) line = {};
  if (line.empty()) return std::nullopt;
  ArffValue value{.is_quoted = line[0] == '\'' || line[0] == '"'};
  if (!value.is_quoted) {
    value.text = line.substr(0, line.find_first_of(stops));
    line.remove_prefix(value.text.size());
    return value;
  }
  for (std::size_t at = 1; at < line.size(); ++at) {
    if (line[at] == line[0]) {
      line.remove_prefix(at + 1);
      return value;
    }
    const bool is_escaped = line[at] == '\\' && at + 1 < line.size();
    const char c = line[is_escaped ? ++at : at];
    value.text += !is_escaped ? c : c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c;
  }
  return std::nullopt;
}

class ArffStorage final : public TableStorage {
 public:
  explicit ArffStorage(Bytes bytes) : bytes_(std::move(bytes)) {
    track_mapping(bytes_);
    source = bytes_.source;
    format = "ARFF";
    is_text = takes_encoding = true;
    bool is_in_data = false;
    for (Lines lines(bytes_.view); const std::optional<std::string_view> line = lines.next();) {
      std::string_view rest = *line;
      const std::string_view word = take_word(rest);
      if (word.starts_with('%')) continue;
      if (is_in_data) {
        if (word.starts_with('{'))
          fail<DataError>("{} is sparse ARFF, which Tandem does not read; save it as LIBSVM text", source);
        lines_.push_back(*line);
      } else if (equal_ignoring_case(word, "@data")) {
        is_in_data = true;
      } else if (!equal_ignoring_case(word, "@relation") &&
                 !(equal_ignoring_case(word, "@attribute") && declare(rest))) {
        fail<DataError>("{}, line {}: {} is no ARFF attribute of numbers, dates or text in UTF-8", source,
                        lines.number(), in_quotes(*line));
      }
    }
    if (!is_in_data) fail<DataError>("{} is cut short: it ends within its header", source);
    if (names.empty()) fail<DataError>("{} is damaged: it has no attribute", source);
    if (std::ssize(names) > max_columns) fail<ShapeError>("{} has more than {} columns", source, max_columns);
    rows = std::ssize(lines_);
    cols = std::ssize(names);
  }

  void read_cells(Index row, CellRow& out) const override {
    const std::vector<ArffValue> values = values_of(row);
    for (const Index col : out.columns) {
      const std::string_view text = out.keep(col, values[col].text);
      out.cells[col] = text == "?" && !values[col].is_quoted ? Cell()
                       : attributes_[col].type               ? declared_text_cell(text)
                                                             : parse_cell(text, attributes_[col].spelling);
    }
  }

  std::string read_text(Index row, Index col) const override { return values_of(row)[col].text; }
  std::optional<ColumnType> declared_type(Index col) const override { return attributes_[col].type; }
  std::string locate(Index row) const override {
    return fmt::format("line {}", line_number(bytes_.view, lines_[row].data() - bytes_.view.data()));
  }

 private:
  struct Attribute {
    std::optional<ColumnType> type = {};  // Numbers and dates are typed by their cells, so that ids stay integers.
    Spelling spelling = {};
  };

  // Adds the attribute that `text` declares, and returns whether it is sound.
  bool declare(std::string_view text) {
    const std::optional<ArffValue> name = take_arff_value(text, " \t{");
    const std::optional<ArffValue> type = take_arff_value(text);
    if (!name || !type || !is_utf8(name->text)) return false;
    const auto is = [&](std::string_view word) { return equal_ignoring_case(type->text, word); };
    names.push_back(name->text);
    Attribute& attribute = attributes_.emplace_back();
    if (type->text.starts_with('{')) attribute.type = ColumnType::category;
    if (is("string")) attribute.type = ColumnType::text;
    if (const std::size_t first = text.find_first_of("yMd"); is("date") && first != std::string_view::npos) {
      attribute.spelling.date_order = text[first] == 'y'   ? DateOrder::ymd
                                      : text[first] == 'd' ? DateOrder::dmy
                                                           : DateOrder::mdy;
    }
    return attribute.type || is("numeric") || is("real") || is("integer") || is("date");
  }

  std::vector<ArffValue> values_of(Index row) const {
    std::vector<ArffValue> values;
    std::string_view rest = lines_[row];
    while (std::optional<ArffValue> value = take_arff_value(rest)) values.push_back(std::move(*value));
    if (!rest.empty()) fail<DataError>("{}, {}: the quote of {} is not closed", source, locate(row), in_quotes(rest));
    if (std::ssize(values) == cols) return values;
    fail<ShapeError>("{}, {}: {} where the header has {}", source, locate(row), counted(std::ssize(values), "value"),
                     counted(cols, "attribute"));
  }

  Bytes bytes_;
  std::vector<Attribute> attributes_;
  std::vector<std::string_view> lines_;
};

}  // namespace

std::unique_ptr<TableStorage> read_arff(Bytes bytes) { return std::make_unique<ArffStorage>(std::move(bytes)); }

}  // namespace tandem
