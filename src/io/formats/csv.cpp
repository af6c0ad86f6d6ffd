// Delimited text. The rows' offsets are found once, and their fields are parsed whenever they are read.

#include <fast_float/fast_float.h>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/cells/number_cells.h"
#include "io/csv/layout.h"
#include "io/csv/row_offsets.h"
#include "io/csv/syntax.h"
#include "io/formats.h"

namespace tandem {
namespace {

std::string describe(const CsvLayout& layout) {
  std::string text = "text";
  if (layout.cols > 1) {
    text += ", separated by ";
    switch (layout.delimiter) {
      case ',': text += "commas"; break;
      case ';': text += "semicolons"; break;
      case '\t': text += "tabs"; break;
      case ' ': text += "spaces"; break;
      default: text += in_quotes({&layout.delimiter, 1});
    }
  }
  if (layout.decimal == ',') text += ", with decimal commas";
  return text + (layout.names.empty() ? ", without a header" : ", with a header");
}

class CsvStorage final : public TableStorage {
 public:
  CsvStorage(Bytes bytes, CsvLayout layout, const Cluster& cluster = {})
      : bytes_(std::move(bytes)),
        delimiter_(layout.delimiter),
        decimal_(layout.decimal),
        spellings_(std::move(layout.spellings)),
        row_offsets_(bytes_, layout.first_row, delimiter_, cluster) {
    track_mapping(bytes_);
    source = bytes_.source;
    format = describe(layout);
    notes = std::move(layout.notes);
    if (row_offsets_.comments() > 0) {
      notes.push_back(fmt::format("skipped {} among the data", counted(row_offsets_.comments(), "comment line")));
    }
    names = std::move(layout.names);
    rows = row_offsets_.rows();
    cols = layout.cols;
    spellings_.resize(cols, {.decimal = decimal_, .pads_integers = delimiter_ == ' '});
    is_text = takes_encoding = true;
    if (rows > 1) note_totals(rows - 1);
  }

  // fast_float, the parser behind parse_number(), is inlined here: a call for each field takes a fifth of the time.
  [[gnu::flatten]] void read_numbers(Index row, std::span<const std::uint8_t> wanted, double* values) const override {
    const char* const end = std::to_address(bytes_.view.end());
    // An unquoted comma that separates fields is never a decimal mark.
    const bool is_mark_unique = decimal_ != delimiter_;
    const fast_float::parse_options syntax(fast_float::chars_format::general, decimal_);
    for_each_field(row, [&](Index col, FieldCursor& cursor) {
      // Nearly every field is a bare number, and parsing it finds its end.
      if (wanted[col] != 0 && is_mark_unique) {
        const auto parsed = fast_float::from_chars_advanced(cursor.position(), end, values[col], syntax);
        if (parsed.ec == std::errc() && cursor.skip_to(parsed.ptr)) return;
      }
      const CsvField field = take_field(cursor, row);
      if (wanted[col] != 0) values[col] = parse_number(field.raw, decimal_).value_or(not_a_number);
    });
  }

  [[gnu::flatten]] void read_cells(Index row, CellRow& out) const override {
    const char* const end = std::to_address(bytes_.view.end());
    const bool is_mark_unique = decimal_ != delimiter_;
    const fast_float::parse_options syntax(fast_float::chars_format::general, decimal_);
    for_each_field(row, [&](Index col, FieldCursor& cursor) {
      if (out.wanted[col] != 0 && is_mark_unique) {
        const char* const start = cursor.position();
        double value = 0;
        const auto parsed = fast_float::from_chars_advanced(start, end, value, syntax);
        if (parsed.ec == std::errc() && cursor.skip_to(parsed.ptr)) {
          out.cells[col] = plain_number_cell({start, parsed.ptr}, value, spellings_[col]);
          return;
        }
      }
      read_other_cell(cursor, row, col, out);
    });
  }

  std::string read_text(Index row, Index col) const override {
    CsvField found;
    for_each_field(row, [&](Index at, FieldCursor& cursor) {
      const CsvField field = take_field(cursor, row);
      if (at == col) found = field;
    });
    return found.text();
  }

  void release(Index first_row, Index last_row) const override {
    bytes_.release(row_offsets_[first_row], row_offsets_[last_row]);
  }

  std::string locate(Index row) const override {
    return fmt::format("line {}", line_number(bytes_.view, row_offsets_[row]));
  }

 private:
  [[gnu::noinline]] void read_other_cell(FieldCursor& cursor, Index row, Index col, CellRow& out) const {
    const CsvField field = take_field(cursor, row);
    if (out.wanted[col] == 0) return;
    const bool is_escaped = field.is_quoted && field.raw.find('"') != std::string_view::npos;
    out.cells[col] = parse_cell(is_escaped ? out.keep(col, field.text()) : field.raw, spellings_[col], field.is_quoted);
  }

  // A spreadsheet's totals look like data once their label's column is left out.
  void note_totals(Index row) {
    const std::string_view label = FieldCursor(bytes_.view.substr(row_offsets_[row]), delimiter_).next().raw;
    for (const std::string_view word : {"total", "totals", "grand total", "sum"}) {
      if (!equal_ignoring_case(label, word)) continue;
      notes.push_back(fmt::format("the last row starts with {}; to leave it out, pass --rows :-1", in_quotes(label)));
    }
  }

  // `take(col, cursor)` moves the cursor past one field.
  template <class Take>
  void for_each_field(Index row, const Take& take) const {
    FieldCursor cursor(bytes_.view.substr(row_offsets_[row]), delimiter_);
    Index count = 0;
    for (; count < cols && cursor.has_next(); ++count) take(count, cursor);
    for (Index extra = count + 1; cursor.has_next(); ++extra) {
      if (!take_field(cursor, row).raw.empty()) count = extra;
    }
    if (count != cols) {
      fail<ShapeError>("{}, {}: {} where {} {} (read as {})", source, locate(row), counted(count, "field"),
                       names.empty() ? "other lines have" : "the header has", cols, format);
    }
  }

  CsvField take_field(FieldCursor& cursor, Index row) const {
    const CsvField field = cursor.next();
    if (field.is_malformed) {
      fail<DataError>("{}, {}: the quote before {} is not closed at the end of its field", source, locate(row),
                      in_quotes(field.raw));
    }
    return field;
  }

  Bytes bytes_;
  char delimiter_, decimal_;
  std::vector<Spelling> spellings_;
  RowOffsets row_offsets_;
};

}  // namespace

std::unique_ptr<TableStorage> read_csv(Bytes bytes, const TextOptions& options, const Cluster& cluster) {
  const std::string_view first_line = bytes.view.substr(0, next_line(bytes.view.substr(0, 4096), 0));
  if (first_line.find('\0') != std::string_view::npos) fail_for_unknown_format(bytes.source);
  check_line_length(bytes, 0);

  CsvLayout layout = detect_layout(bytes.view, options);
  if (layout.cols == 0) fail<DataError>("{} is empty", bytes.source);
  if (layout.cols > max_columns) fail<DataError>("{} has more than {} columns", bytes.source, max_columns);
  layout.spellings.resize(layout.cols,
                          {layout.decimal, options.decimal.has_value(), options.date_order, layout.delimiter == ' '});
  for (const std::string& name : layout.names) {
    if (options.names.empty() && !is_utf8(name)) {
      fail<DataError>("{}: the name {} is not UTF-8; name the file's encoding, as in --encoding windows-1252",
                      bytes.source, in_quotes(name));
    }
  }
  auto storage = std::make_unique<CsvStorage>(std::move(bytes), std::move(layout), cluster);
  storage->takes_delimiter = true;
  return storage;
}

std::unique_ptr<TableStorage> read_spaced_numbers(Bytes bytes, std::size_t start, std::vector<std::string> names) {
  const Index cols = std::ssize(names);
  return std::make_unique<CsvStorage>(std::move(bytes), CsvLayout{' ', '.', cols, start, std::move(names)});
}

}  // namespace tandem
