#include "tandem/io/internal/table.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "core/mapped_file.h"
#include "io/bytes/text.h"
#include "io/storage/row_reader.h"
#include "io/storage/storage.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

bool is_every_column(const std::vector<Index>& columns, Index file_cols) {
  return std::ssize(columns) == file_cols &&
         std::ranges::adjacent_find(columns, [](Index a, Index b) { return b != a + 1; }) == columns.end();
}

}  // namespace

Table::Table(std::shared_ptr<const TableStorage> storage)
    : storage_(std::move(storage)), rows_(storage_->rows), columns_(storage_->cols) {
  std::iota(columns_.begin(), columns_.end(), 0);
}

Dtype Table::dtype() const { return storage_->dtype; }
const std::string& Table::source() const { return storage_->source; }
const std::string& Table::format() const { return storage_->format; }
const std::vector<std::string>& Table::notes() const { return storage_->notes; }
bool Table::holds_images() const { return storage_->holds_images && is_every_column(columns_, file_cols()); }
bool Table::is_planar() const { return storage_->is_planar; }
std::vector<Index> Table::row_shape() const {
  return is_every_column(columns_, file_cols()) ? storage_->row_shape : std::vector<Index>();
}

const std::vector<std::string>& Table::variables() const { return storage_->variables; }
std::optional<Index> Table::index_base() const { return storage_->index_base; }
Index Table::dropped_columns() const { return storage_->dropped_columns; }
bool takes_encoding(const Table& table) { return storage_of(table).takes_encoding; }
bool takes_delimiter(const Table& table) { return storage_of(table).takes_delimiter; }

Table Table::resized(Index count, std::optional<Index> index_base) const {
  if (count < 1 || count > max_columns || !is_every_column(columns_, file_cols()) || !storage_->names.empty())
    return *this;
  std::shared_ptr<const TableStorage> storage = storage_->resized(count, index_base);
  if (!storage) return *this;
  Table other = *this;
  other.columns_ = Table(storage).columns_;
  other.storage_ = std::move(storage);
  return other;
}

Index Table::file_rows() const { return storage_->rows; }
Index Table::file_cols() const { return storage_->cols; }

std::vector<std::string> Table::names() const {
  std::vector<std::string> names;
  if (storage_->names.empty()) return names;
  names.reserve(columns_.size());
  for (const Index col : columns_) names.push_back(storage_->names[col]);
  return names;
}

void Table::require_unchanged() const { storage_->require_unchanged(); }

Matrix Table::read(Index begin, Index end) const {
  const Table part = slice(begin, end);
  const Index width = cols();
  const std::optional<Matrix>& whole = storage_->matrix;
  const bool is_as_stored = whole && !row_list_ && is_every_column(columns_, file_cols());
  const Matrix stored = is_as_stored ? whole->slice(first_row_ + begin, first_row_ + end) : Matrix();
  // A view of a mapped file could change in the caller's hands, after the last check.
  const bool is_in_place = is_as_stored && storage_->mappings.empty();
  const Matrix result = is_in_place ? stored : Matrix(part.rows(), width, dtype(), Device(), source());

  const auto read_block = [&]<class T>(Index first, Index last) {
    T* const block = host_data<T>(result) + first * width;
    T* const block_end = block + (last - first) * width;
    if (!is_as_stored) {
      RowReader reader(*storage_, columns_);
      for (Index row = first; row < last; ++row) reader.read(part.file_row(row), block + (row - first) * width);
    } else if (!is_in_place) {
      std::copy_n(host_data<T>(stored) + first * width, block_end - block, block);
    }
    const T* bad = std::find_if(block, block_end, [](T value) { return !std::isfinite(value); });
    if (!row_list_) storage_->release(part.file_row(first), part.file_row(last - 1));
    if (bad != block_end) part.fail_to_read(first + (bad - block) / width, (bad - block) % width);
  };
  with_real_type(dtype(), [&]<class T>() {
    read_in_blocks(*storage_, part.rows(), rows_per_task(file_cols()),
                   [&](Index first, Index last) { read_block.template operator()<T>(first, last); });
  });
  return result;
}

Matrix Table::read_or_nan(Index begin, Index end) const {
  const Table part = slice(begin, end);
  Matrix result(part.rows(), cols(), Dtype::float64, Device(), source());
  read_in_blocks(*storage_, part.rows(), rows_per_task(file_cols()), [&](Index first, Index last) {
    RowReader reader(*storage_, columns_);
    double* const out = host_data<double>(result);
    for (Index row = first; row < last; ++row) reader.read(part.file_row(row), out + row * cols());
  });
  return result;
}

void Table::fail_to_read(Index row, Index col) const {
  const std::string cell = storage_->read_text(file_row(row), columns_[col]);
  const std::string place = locate(row, col);
  const std::optional<double> with_point = parse_number(cell, '.');
  if (cell.empty()) fail<DataError>("{}: the value is missing", place);
  if (!storage_->is_text && with_point && std::isnan(*with_point)) {
    fail<DataError>("{}: the value is missing (NaN)", place);
  }
  if (means_missing(cell)) fail<DataError>("{}: the value is missing ({})", place, in_quotes(cell));
  if (with_point && !std::isfinite(*with_point)) {
    fail<DataError>("{}: {} is not a finite number", place, in_quotes(cell));
  }

  const ColumnSummary column = select_columns({col}).summarize().front();
  std::string advice;
  if (storage_->is_text && with_point) {
    advice = " where the decimal mark is a comma; if it is a point, pass --decimal .";
  } else if (storage_->is_text && parse_number(cell, ',')) {
    advice = "; if the comma is a decimal mark, pass --decimal ,";
  } else if (column.numbers == 0) {
    advice = fmt::format("; to leave the column out, pass --ignore {}", columns_[col]);
  } else if (storage_->is_text && file_row(row) == 0 && storage_->names.empty()) {
    advice = "; if this line is a header, pass --header yes";
  }
  fail<DataError>("{}: {} is not a number{}", place, in_quotes(cell), advice);
}

std::string Table::text(Index row, Index col) const {
  require_cell(row, col);
  std::string cell;
  try {
    cell = storage_->read_text(file_row(row), columns_[col]);
  } catch (const Error&) {
    require_unchanged();
    throw;
  }
  for (const MappedFile* file : storage_->mappings) file->require_recently_unchanged();
  if (!is_utf8(cell)) {
    require_unchanged();
    fail<DataError>("{}: {} is not UTF-8{}", locate(row, col), in_quotes(cell),
                    storage_->is_text ? "; name the file's encoding, as in --encoding windows-1252" : "");
  }
  return cell;
}

std::string Table::locate(Index row, Index col) const {
  require_cell(row, col);
  const Index position = columns_[col];
  const bool has_name = !storage_->names.empty() && !storage_->names[position].empty();
  return fmt::format("{}, {}, column {}{}", source(), storage_->locate(file_row(row)), position,
                     has_name ? " (" + in_quotes(storage_->names[position]) + ")" : "");
}

void Table::require_cell(Index row, Index col) const {
  if (row < 0 || row >= rows_ || col < 0 || col >= cols()) {
    fail<ShapeError>("there is no cell ({}, {}) in the {} x {} of {}", row, col, rows_, cols(), source());
  }
}

Table Table::select_columns(const std::vector<Index>& columns) const {
  Table result = *this;
  result.columns_.clear();
  for (const Index col : columns) {
    if (col < 0 || col >= cols()) fail<ShapeError>("{} has no column {}: it has {}", source(), col, cols());
    result.columns_.push_back(columns_[col]);
  }
  return result;
}

Table Table::select_rows(std::vector<Index> rows) const {
  for (Index& row : rows) {
    if (row < 0 || row >= rows_) fail<ShapeError>("{} has no row {}: it has {}", source(), row, rows_);
    row = file_row(row);
  }
  Table result = *this;
  result.first_row_ = 0;
  result.rows_ = std::ssize(rows);
  result.row_list_ = std::make_shared<const std::vector<Index>>(std::move(rows));
  return result;
}

Table Table::slice(Index begin, Index end) const {
  if (begin < 0 || begin > end || end > rows_) {
    fail<ShapeError>("{} has no rows {}:{}: it has {}", source(), begin, end, rows_);
  }
  Table result = *this;
  result.first_row_ += begin;
  result.rows_ = end - begin;
  return result;
}

Table Table::where(Index col, std::string_view value) const {
  const std::vector<Index> column = select_columns({col}).columns_;
  const double number = parse_number(value).value_or(not_a_number);
  const double stored = dtype() == Dtype::float32 ? static_cast<float>(number) : number;
  // Beyond 2^53 neighbouring integers, such as identifiers, are the same double.
  const bool compares_numbers = std::abs(stored) < 0x1p53;

  std::vector<std::uint8_t> matches(rows_);
  read_in_blocks(*storage_, rows_, rows_per_task(file_cols()), [&](Index first, Index last) {
    RowReader reader(*storage_, column);
    for (Index row = first; row < last; ++row) {
      double cell = 0;
      if (compares_numbers) reader.read(file_row(row), &cell);
      if (!compares_numbers) require_no_lost_pages(*storage_);
      const bool is_match = compares_numbers ? cell == stored : storage_->read_text(file_row(row), column[0]) == value;
      matches[row] = is_match ? 1 : 0;
    }
  });
  std::vector<Index> rows;
  for (Index row = 0; row < rows_; ++row) {
    if (matches[row] != 0) rows.push_back(row);
  }
  return select_rows(std::move(rows));
}

}  // namespace tandem
