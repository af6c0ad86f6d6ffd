#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/io/column_type.h"
#include "tandem/io/text_options.h"
#include "tandem/matrix/rows.h"

namespace tandem {
class TableStorage;
class MissingValues;
}  // namespace tandem

namespace TANDEM_PUBLIC tandem {

// A view of some rows and columns of a file or a matrix. A Table is a cheap handle that never changes: selecting gives
// a new Table, and cells are parsed only when they are read. Any number of threads may read at once. A large file
// is memory-mapped, and reading it after it has been written to is a FileError.
class Table final : public RowSource {
 public:
  // Shares the values if they are on the CPU. `names` is empty or has a name for each column.
  explicit Table(const Matrix& values, std::vector<std::string> names = {});
  // One column of text.
  explicit Table(std::vector<std::string> cells, const std::string& name = {});
  explicit Table(std::shared_ptr<const TableStorage> storage);  // For the library's own readers.
  // Shares rows x cols bytes of pixels, an image in each row. `owner` keeps them alive.
  static Table of_bytes(const std::uint8_t* values, Index rows, Index cols, std::shared_ptr<const void> owner);
  // Puts tables with equal numbers of rows side by side.
  static Table join(const std::vector<Table>& tables);

  Index rows() const override { return rows_; }
  Index cols() const override { return std::ssize(columns_); }
  // float32 if it holds every value of the file's element types exactly, and otherwise float64.
  Dtype dtype() const override;
  // The columns' names. Empty if they have none.
  std::vector<std::string> names() const;

  // Reads rows into a matrix on the CPU. Booleans and times become numbers, as ColumnType describes. If any other cell
  // is not a finite number, a DataError lists the problems of all this view's columns, and says where each is.
  Matrix read(Index begin, Index end) const override;
  // Reads rows as float64, with NaN for a cell that is not a number.
  Matrix read_or_nan(Index begin, Index end) const;
  // A cell as UTF-8 text, without its quotes and surrounding spaces.
  std::string text(Index row, Index col) const;
  std::vector<ColumnSummary> summarize() const;
  // Throws FileError if a mapped file has been written to. Every read makes this check, but text(), to be quick, may
  // take some milliseconds to notice a change.
  void require_unchanged() const;

  Table select_columns(const std::vector<Index>& columns) const;
  Table select_rows(std::vector<Index> rows) const;
  Table slice(Index begin, Index end) const;
  // The rows whose cell in `col` is the same text as `value`, or the same number.
  Table where(Index col, std::string_view value) const;

  // A view in which these values are missing too. "-9999" applies to every column, and "mag=99" to one. If a value is
  // not a number, the usual marks such as NA are no longer missing in columns of text.
  Table with_missing_values(const std::vector<std::string>& values) const;
  std::vector<std::string> missing_values() const;
  // A view of the same cells that are parsed once and held in memory, for a text table that will be read many times.
  // Any other table is returned as it is, and so is one that would take over a quarter of the memory.
  Table loaded() const;

  // The positions of this view's rows and columns in the whole file, and the file's size.
  Index file_row(Index row) const { return row_list_ ? (*row_list_)[first_row_ + row] : first_row_ + row; }
  const std::vector<Index>& file_columns() const { return columns_; }
  Index file_rows() const;
  Index file_cols() const;

  // The file's name, for messages.
  const std::string& source() const;
  // How the file was read, such as "text, separated by semicolons, with a header".
  const std::string& format() const;
  // What the reader skipped or had to guess, in a sentence each.
  const std::vector<std::string>& notes() const;
  // A cell's place, for messages, such as "data.csv, line 7, column 2 ('mass')".
  std::string locate(Index row, Index col) const;

  // The names of the file's arrays, if its format can hold several and the path named none.
  const std::vector<std::string>& variables() const;
  // This view's rows of the labels and row weights that the file holds beside the table, such as y in a .mat.
  std::optional<Table> bundled_labels() const;
  std::optional<Table> bundled_weights() const;

  // Whether each row is a whole image: bytes in two or more dimensions.
  bool holds_images() const;
  // The sizes of an array's axes after the first. Empty unless it has three or more axes and all columns are selected.
  std::vector<Index> row_shape() const;
  // Whether images in this format usually have one channel after another, as in a .mat matrix.
  bool is_planar() const;

  // For a sparse file, such as LIBSVM text, how many of this view's cells it stores. The other cells are 0.
  std::optional<Index> stored_cells() const;
  // For LIBSVM text, the index of column 0. It is 0 if the file has an index 0 anywhere, and otherwise 1.
  std::optional<Index> index_base() const;
  // Widens a sparse table to `count` columns, since a file may omit its last columns of zeros. LIBSVM text can also be
  // narrowed or given another base. A dense table, or a selection of columns, is returned as it is.
  Table resized(Index count, std::optional<Index> index_base = {}) const;
  // How many of the file's columns resized() has dropped.
  Index dropped_columns() const;

 private:
  friend const TableStorage& storage_of(const Table& table) { return *table.storage_; }
  friend const MissingValues* missing_values_of(const Table& table) { return table.missing_values_.get(); }
  // The rows in the file, or null if they are consecutive.
  friend const Index* row_list_of(const Table& table) {
    return table.row_list_ ? table.row_list_->data() + table.first_row_ : nullptr;
  }
  // The rows of `table` with the columns of `other`, a view of the same file.
  friend Table with_columns_of(Table table, const Table& other) {
    table.columns_ = other.columns_;
    return table;
  }
  // The same view of a storage that has the same rows and columns.
  friend Table with_storage(Table table, std::shared_ptr<const TableStorage> storage) {
    table.storage_ = std::move(storage);
    return table;
  }

  void require_cell(Index row, Index col) const;

  std::shared_ptr<const TableStorage> storage_;
  std::shared_ptr<const std::vector<Index>> row_list_;   // Null when the rows are consecutive.
  std::shared_ptr<const MissingValues> missing_values_;  // Null unless the user has named some.
  Index first_row_ = 0;
  Index rows_ = 0;
  std::vector<Index> columns_;
};

// Reads any format of docs/formats.md, which is detected from the content. The path "-" is standard input, and
// "FILE:VARIABLE" names one of a file's arrays.
Table read_table(const std::filesystem::path& path, const TextOptions& options = {});

// Reads a file that has a row for each row of `data`'s file, and selects the rows that `data` has. Of the options, only
// the encoding and a decimal comma apply: the count of rows shows whether there is a header.
Table read_labels(const std::filesystem::path& path, const Table& data, const TextOptions& options = {});

}  // namespace TANDEM_PUBLIC tandem
