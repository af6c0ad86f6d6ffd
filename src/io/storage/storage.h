#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/fail.h"
#include "core/mapped_file.h"
#include "io/bytes/bytes.h"
#include "io/cells/parse_cell.h"
#include "io/cells/tally.h"
#include "tandem/io/column_type.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

class MissingValues;

// Far above real data, and low enough that a false header cannot claim much memory.
constexpr Index max_columns = Index{1} << 22;
constexpr std::size_t max_line_bytes = 1 << 27;
constexpr Index max_header_bytes = 100'000'000;  // As in safetensors' own reader.

// Some rows of a file: those in `list`, or if that is null, consecutive ones from `first`.
struct FileRows {
  const Index* list = nullptr;
  Index first = 0, count = 0;

  Index operator[](Index i) const { return list != nullptr ? list[i] : first + i; }
  bool operator==(const FileRows&) const = default;
};

// Room for numbers, a row after another.
using NumberBlock = std::variant<float*, double*>;

// One task's room for the cells of a row. The vectors but `columns` are indexed by the file's columns.
struct CellRow {
  CellRow(Index file_cols, std::vector<Index> chosen, bool is_exact);

  // Holds a cell's text until the next row is read.
  std::string_view keep(Index col, std::string text) { return kept[col] = std::move(text); }

  std::vector<Index> columns;
  std::vector<std::uint8_t> wanted;
  std::vector<Cell> cells;
  bool is_exact;  // If false, a number's cell needs only its kind and its `number`.
  std::map<Index, std::string> kept = {};
  std::vector<CellRow> parts = {};  // For a storage that reads from others.
};

// All the cells of one file. Each format implements this class, and Table does the selecting and checking.
class TableStorage {
 public:
  virtual ~TableStorage() = default;

  // The quick way to numbers: writes a value for each of `columns` in each row. It may give NaN for any cell that is not
  // a plain number, and Table then asks read_cells(). The default calls read_numbers() for each row.
  virtual void read_block(const FileRows& range, const std::vector<Index>& columns, NumberBlock out) const;
  // Sets values[col] for at least each wanted column, as read_block() would. The default serves sparse formats.
  virtual void read_numbers(Index row, std::span<const std::uint8_t> wanted, double* values) const;
  // Sets the cell of each of `out.columns`. Its text need not be valid UTF-8. The default parses read_text().
  virtual void read_cells(Index row, CellRow& out) const;
  // Nothing if the format leaves a column's type to its cells, as text does.
  virtual std::optional<ColumnType> declared_type(Index /*col*/) const {
    return is_sparse ? std::optional(ColumnType::real) : std::nullopt;
  }
  // Implements Table::dtype() for a view of these columns.
  virtual Dtype dtype_of(std::span<const Index> /*columns*/) const { return dtype; }
  // The dtype that holds a column of reals as it is stored.
  virtual Dtype stored_dtype(Index col) const { return dtype_of({&col, 1}); }
  // A column's tally, if it is known for just these rows. The empty range asks for the tally of all that was loaded.
  virtual const Tally* known_tally(const FileRows& /*range*/, Index /*col*/) const { return nullptr; }
  // Implements with_tick_counts(). Gives null if the table is to stay as it is.
  virtual std::unique_ptr<TableStorage> with_tick_counts() const { return nullptr; }
  // One cell, at a cost that need not grow with the number of columns.
  virtual std::string read_text(Index row, Index col) const = 0;
  // Sets texts[i] to the cell of columns[i]. The default calls read_text() for each.
  virtual void read_texts(Index row, const std::vector<Index>& columns, std::span<std::string> texts) const {
    std::ranges::transform(columns, texts.begin(), [&](Index col) { return read_text(row, col); });
  }
  // If `is_sparse`, calls take(col, value) for each cell that the file stores of the row.
  virtual void read_stored(Index /*row*/, const std::function<void(Index, double)>& /*take*/) const {}
  virtual std::string locate(Index row) const { return "row " + std::to_string(row); }
  // Implements Table::resized(). Gives null if the table is to stay as it is.
  virtual std::unique_ptr<TableStorage> resized(Index count, std::optional<Index> /*index_base*/) const {
    return read_resized ? read_resized(count) : nullptr;
  }
  // A hint that these rows have been read, and need not stay in memory.
  virtual void release(Index /*first_row*/, Index /*last_row*/) const {}

  // Has require_unchanged() watch the file of these bytes, if it is mapped. The storage must keep the bytes alive.
  void track_mapping(const Bytes& bytes) {
    if (const MappedFile* const file = mapping_at(bytes.view.data())) mappings.push_back(file);
  }

  void require_unchanged() const {
    for (const MappedFile* file : mappings) file->require_unchanged();
  }

  // Call this before each row. Lost pages read as zeros, so the search for a line's end would run to the end of the file.
  void require_no_lost_pages() const {
    for (const MappedFile* file : mappings) {
      if (file->has_lost_pages()) file->require_unchanged();
    }
  }

  // Whether the columns can be found among a row's stored cells, in time that does not grow with the file's width.
  bool is_read_sparsely(const std::vector<Index>& columns) const {
    return is_sparse && std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end();
  }
  // Calls take(position in `columns`, value) for a sparse row's stored cells. `columns` must rise.
  template <class Take>
  void for_each_stored(const std::vector<Index>& columns, Index row, const Take& take) const {
    const bool has_all = std::ssize(columns) == cols;
    read_stored(row, [&](Index col, double value) {
      const auto found = has_all ? columns.begin() + col : std::ranges::lower_bound(columns, col);
      if (found != columns.end() && *found == col) take(found - columns.begin(), value);
    });
  }

  std::vector<const MappedFile*> mappings;
  std::string source;
  std::string format;
  std::vector<std::string> notes;
  std::vector<std::string> names;
  std::vector<std::string> units;  // As the file spells them. It may end before the columns do.
  Index rows = 0;
  Index cols = 0;
  Dtype dtype = Dtype::float64;
  bool holds_images = false;
  bool is_planar = false;
  std::vector<Index> row_shape;
  std::optional<Index> index_base;
  Index dropped_columns = 0;
  std::vector<std::string> variables;
  std::function<std::unique_ptr<TableStorage>()> read_labels, read_weights;  // Null unless the file has those arrays.
  // Null unless this is a folder of images.
  std::function<std::unique_ptr<TableStorage>()> read_files;
  std::function<std::unique_ptr<TableStorage>(Index count)> read_resized;
  std::vector<Index> default_features;  // Such as x, y and z of a PLY file. Empty means all columns.
  bool is_text = false;  // Whether the cells are parsed as fields of text, which a PLY file's may also be.
  bool takes_encoding = false, takes_delimiter = false;  // Which of the TextOptions apply to the format.
  bool is_sparse = false;
  bool is_list = false;    // Whether it is a list of texts such as labels, each of which is a value, even NA.
  bool is_loaded = false;  // Whether it is text that has been parsed already, by Table::loaded().
  const MissingValues* applied_missing_values = nullptr;  // Those of the view that was loaded.
  std::optional<Matrix> matrix;  // All the cells, if they lie in memory as a matrix of `dtype`.
};

// TableStorage::read_block() for cells that lie in a matrix on the CPU.
void gather_block(const Matrix& values, const FileRows& range, const std::vector<Index>& columns, NumberBlock out);

[[noreturn]] inline void fail_for_long_line(const std::string& source, std::size_t line) {
  fail<DataError>("{}, line {}: the line is longer than the limit of {}", source, line, describe_bytes(max_line_bytes));
}

[[noreturn]] inline void fail_for_unknown_format(const std::string& source) {
  fail<DataError>("{} is not UTF-8 text or a format that Tandem knows; if it is UTF-16 text, pass --encoding utf-16",
                  source);
}

[[noreturn]] inline void fail_for_long_header(const std::string& source) {
  fail<DataError>("{}: the header is longer than the limit of {} bytes", source, max_header_bytes);
}

}  // namespace tandem
