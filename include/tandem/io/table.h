#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/matrix/rows.h"

namespace TANDEM_PUBLIC tandem {

// How a text table is written. What is left out, but for the encoding, is worked out from the first lines.
struct TextOptions {
  std::string encoding = {};           // A name that iconv knows. Empty means UTF-8.
  std::optional<char> delimiter = {};  // A space stands for any run of spaces and tabs.
  std::optional<char> decimal = {};    // '.' or ','
  std::optional<bool> header = {};
  std::vector<std::string> names = {};  // A name for each column, in place of the file's own.
};

class TableStorage;

struct ColumnSummary {
  Index numbers = 0;
  Index texts = 0;
  Index missing = 0;  // Empty, NaN, infinite, or a mark such as NA.
  double min = 0;     // Of the numbers, if there are any.
  double max = 0;
};

// Chosen rows and columns of a file or a matrix. A Table is a cheap handle that never changes: choosing gives
// a new one, and cells are parsed only when they are read. Any number of threads may read at once. A large file
// is mapped, and reading it after it has been written to is a FileError.
class Table final : public RowSource {
 public:
  // Shares the values if they are on the CPU. `names` is empty or has a name for each column.
  explicit Table(const Matrix& values, std::vector<std::string> names = {});
  // One column of text.
  explicit Table(std::vector<std::string> cells, const std::string& name = {});

  // Shares rows x cols bytes, which `owner` keeps alive.
  static Table of_bytes(const std::uint8_t* values, Index rows, Index cols, std::shared_ptr<const void> owner);

  // Tables with as many rows, side by side.
  static Table join(const std::vector<Table>& tables);

  Index rows() const override { return rows_; }
  Index cols() const override { return std::ssize(columns_); }
  // float32 if that holds every value that the file's types can, else float64.
  Dtype dtype() const override;
  // On the CPU. A cell that is not a finite number is a DataError that says where it is.
  Matrix read(Index begin, Index end) const override;
  // The same in float64, with NaN for a cell that is no number.
  Matrix read_or_nan(Index begin, Index end) const;

  // A cell as UTF-8 text, without its quotes and surrounding spaces.
  std::string text(Index row, Index col) const;
  std::vector<ColumnSummary> summarize() const;

  // Throws FileError if a mapped file has been written to. Every read checks that, but text(), to be quick, may take
  // some milliseconds to notice.
  void require_unchanged() const;

  // For a sparse file, such as LIBSVM text, how many of the chosen cells it states. The others are 0.
  std::optional<Index> stated_cells() const;
  // The features if none are named, where the format knows better than to take all: x, y and z of a PLY file.
  std::vector<Index> default_features() const;

  // The file's name, for messages.
  const std::string& source() const;
  // "CSV, separated by semicolons, with a header"
  const std::string& format() const;
  // What was passed over or looks doubtful, a sentence each.
  const std::vector<std::string>& notes() const;
  // Empty if the columns have no names.
  std::vector<std::string> names() const;
  // Whether each row is a whole picture: bytes in two or more dimensions.
  bool holds_images() const;
  // The sizes of an array's axes after the first, if it has three or more and all its columns are chosen. Else empty.
  std::vector<Index> row_shape() const;
  // Whether images in this format usually have one channel after another, as in a .mat matrix.
  bool is_planar() const;
  // For the chosen rows, the answers and weights that the file has beside the table, such as y in a .mat.
  std::optional<Table> own_labels() const;
  std::optional<Table> own_weights() const;
  // The file's arrays, if it may have several and the path chose none.
  const std::vector<std::string>& variables() const;
  // For LIBSVM text, the index that column 0 has: 0 if the file has that anywhere, and otherwise 1.
  std::optional<Index> index_base() const;
  // "data.csv, line 7, column 2 ('mass')"
  std::string locate(Index row, Index col) const;

  // Positions among all of the file's rows and columns.
  Index file_row(Index row) const { return row_list_ ? (*row_list_)[first_row_ + row] : first_row_ + row; }
  const std::vector<Index>& file_columns() const { return columns_; }
  Index file_rows() const;
  Index file_cols() const;

  Table select_columns(const std::vector<Index>& columns) const;
  Table select_rows(std::vector<Index> rows) const;
  // A sparse file may leave out its last columns of zeros. If all its columns are chosen, this gives it `count`.
  // LIBSVM text, which states neither its width nor its first index, may also lose columns or get another base.
  Table resized(Index count, std::optional<Index> index_base = {}) const;
  Index columns_cut() const;  // By that.
  Table slice(Index begin, Index end) const;
  // The rows whose cell in `col` is the same text as `value`, or the same number.
  Table where(Index col, std::string_view value) const;

  explicit Table(std::shared_ptr<const TableStorage> storage);

 private:
  void require_cell(Index row, Index col) const;
  [[noreturn]] void fail_to_read(Index row, Index col) const;

  std::shared_ptr<const TableStorage> storage_;
  std::shared_ptr<const std::vector<Index>> row_list_;  // Null when the rows are consecutive.
  Index first_row_ = 0;
  Index rows_ = 0;
  std::vector<Index> columns_;
};

// Reads any format of docs/formats.md, told apart by content. "-" is standard input, and "FILE:VARIABLE" chooses among
// a file's arrays.
Table read_table(const std::filesystem::path& path, const TextOptions& options = {});

// Reads a file that has a row for each row of `data`'s file, and chooses the rows that `data` has.
// Of the options it takes the encoding and a decimal comma: the count of rows shows whether there is a header.
Table read_labels(const std::filesystem::path& path, const Table& data, const TextOptions& options = {});

}  // namespace TANDEM_PUBLIC tandem
