#include "tandem/io/table.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "core/parallel.h"
#include "io/storage.h"
#include "io/text.h"
#include "matrix/access.h"

namespace tandem {
namespace {

// For each row: one that a mapped file has lost would be searched for its end as far as the file's own.
void require_no_lost_pages(const Table::Storage& storage) {
  for (const MappedFile* file : storage.mappings) {
    if (file->has_lost_pages()) file->require_unchanged();
  }
}

template <class Body>
auto reading(const Table& table, const Body& body) {
  return while_unchanged([&] { table.require_unchanged(); }, body);
}

// Whether the columns can be found among a row's stated cells, in time that does not grow with the file's width.
bool is_read_sparsely(const Table::Storage& storage, const std::vector<Index>& columns) {
  return storage.is_sparse && std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end();
}

// Calls take(position among the rising `columns`, value).
template <class Take>
void for_each_stated(const Table::Storage& storage, const std::vector<Index>& columns, Index row, const Take& take) {
  const bool has_all = std::ssize(columns) == storage.cols;
  storage.read_stated(row, [&](Index col, double value) {
    const auto found = has_all ? columns.begin() + col : std::ranges::lower_bound(columns, col);
    if (found != columns.end() && *found == col) take(found - columns.begin(), value);
  });
}

// One task's view of the chosen columns, a row at a time.
class RowReader {
 public:
  RowReader(const Table::Storage& storage, const std::vector<Index>& columns)
      : storage_(storage), columns_(columns), is_sparse_(is_read_sparsely(storage, columns)) {
    if (is_sparse_) return;
    wanted_.resize(storage.cols);
    values_.resize(storage.cols);
    for (const Index col : columns) wanted_[col] = 1;
  }

  // Writes a value for each chosen column.
  template <class T>
  void read(Index file_row, T* out) {
    require_no_lost_pages(storage_);
    if (is_sparse_) {
      std::fill_n(out, columns_.size(), 0);
      for_each_stated(storage_, columns_, file_row, [&](Index at, double value) { out[at] = static_cast<T>(value); });
      return;
    }
    storage_.read_numbers(file_row, wanted_, values_.data());
    for (const Index col : columns_) *out++ = static_cast<T>(values_[col]);
  }

  // Indexed by the file's columns. Not for a sparse file.
  const std::string* texts(Index file_row) {
    texts_.resize(storage_.cols);
    storage_.read_texts(file_row, wanted_, texts_.data());
    return texts_.data();
  }

 private:
  const Table::Storage& storage_;
  const std::vector<Index>& columns_;
  bool is_sparse_;
  std::vector<std::uint8_t> wanted_;
  std::vector<double> values_;
  std::vector<std::string> texts_;
};

// These two summarize the rows from `first` to `last` into `part`.
void summarize_dense(const Table::Storage& storage, const Table& table, Index first, Index last,
                     std::vector<ColumnSummary>& part) {
  RowReader reader(storage, table.file_columns());
  std::vector<double> values(table.cols());
  for (Index row = first; row < last; ++row) {
    reader.read(table.file_row(row), values.data());
    const std::string* texts = nullptr;
    for (Index col = 0; col < table.cols(); ++col) {
      if (const double value = values[col]; std::isfinite(value)) {
        merge(part[col], {.numbers = 1, .min = value, .max = value});
        continue;
      }
      if (texts == nullptr) texts = reader.texts(table.file_row(row));
      ++(is_missing_cell(texts[table.file_columns()[col]]) ? part[col].missing : part[col].texts);
    }
  }
}

void summarize_sparse(const Table::Storage& storage, const Table& table, Index first, Index last,
                      std::vector<ColumnSummary>& part) {
  for (Index row = first; row < last; ++row) {
    for_each_stated(storage, table.file_columns(), table.file_row(row), [&](Index col, double value) {
      merge(part[col], std::isfinite(value) ? ColumnSummary{.numbers = 1, .min = value, .max = value}
                                            : ColumnSummary{.missing = 1});
    });
  }
  for (ColumnSummary& column : part) merge(column, {.numbers = last - first - column.numbers - column.missing});
}

bool is_whole(const std::vector<Index>& columns, Index file_cols) {
  return std::ssize(columns) == file_cols &&
         std::ranges::adjacent_find(columns, [](Index a, Index b) { return b != a + 1; }) == columns.end();
}

}  // namespace

void merge(ColumnSummary& total, const ColumnSummary& part) {
  if (part.numbers > 0) {
    total.min = total.numbers > 0 ? std::min(total.min, part.min) : part.min;
    total.max = total.numbers > 0 ? std::max(total.max, part.max) : part.max;
  }
  total.numbers += part.numbers;
  total.texts += part.texts;
  total.missing += part.missing;
}

void fail_for_long_line(const std::string& source, std::size_t line) {
  fail<DataError>("{}, line {}: the line is longer than the limit of {}", source, line, describe_bytes(max_line_bytes));
}

void fail_for_unknown_format(const std::string& source) {
  fail<DataError>("{} is not UTF-8 text or a format that Tandem knows; if it is UTF-16 text, pass --encoding utf-16",
                  source);
}

void fail_for_long_header(const std::string& source) {
  fail<DataError>("{}: the header is longer than the limit of {} bytes", source, max_header_bytes);
}

Table::Table(std::shared_ptr<const Storage> storage)
    : storage_(std::move(storage)), rows_(storage_->rows), columns_(storage_->cols) {
  std::iota(columns_.begin(), columns_.end(), 0);
}

Dtype Table::dtype() const { return storage_->dtype; }
const std::string& Table::source() const { return storage_->source; }
const std::string& Table::format() const { return storage_->format; }
const std::vector<std::string>& Table::notes() const { return storage_->notes; }
bool Table::holds_images() const { return storage_->holds_images && is_whole(columns_, file_cols()); }
bool Table::is_planar() const { return storage_->is_planar; }
std::vector<Index> Table::row_shape() const {
  return is_whole(columns_, file_cols()) ? storage_->row_shape : std::vector<Index>();
}

const std::vector<std::string>& Table::variables() const { return storage_->variables; }
std::optional<Index> Table::index_base() const { return storage_->index_base; }
Index Table::columns_cut() const { return storage_->columns_cut; }

Table Table::resized(Index count, std::optional<Index> index_base) const {
  if (count < 1 || count > max_columns || !is_whole(columns_, file_cols()) || !storage_->names.empty()) return *this;
  std::shared_ptr<const Storage> storage = storage_->resized(count, index_base);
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

void Table::require_unchanged() const {
  for (const MappedFile* file : storage_->mappings) file->require_unchanged();
}

std::optional<Index> Table::stated_cells() const {
  if (!storage_->is_sparse) return std::nullopt;
  std::vector<bool> is_chosen(file_cols());
  for (const Index col : columns_) is_chosen[col] = true;
  std::atomic<Index> total = 0;
  reading(*this, [&] {
    parallel_blocks(rows_, 1024, [&](Index first, Index last) {
      Index count = 0;
      for (Index row = first; row < last; ++row) {
        storage_->read_stated(file_row(row), [&](Index col, double /*value*/) { count += is_chosen[col] ? 1 : 0; });
      }
      total += count;
    });
  });
  return total;
}

std::vector<Index> Table::usual_features() const {
  std::vector<Index> positions;
  for (const Index col : storage_->usual_features) {
    const auto found = std::ranges::find(columns_, col);
    if (found != columns_.end()) positions.push_back(found - columns_.begin());
  }
  return positions;
}

Matrix Table::read(Index begin, Index end) const {
  const Table part = slice(begin, end);
  const Index width = cols();
  const std::optional<Matrix>& whole = storage_->matrix;
  const bool is_as_stored = whole && !row_list_ && is_whole(columns_, file_cols());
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
  reading(*this, [&] {
    with_real_type(dtype(), [&]<class T>() {
      parallel_blocks(part.rows(), rows_per_task(file_cols()),
                      [&](Index first, Index last) { read_block.template operator()<T>(first, last); });
    });
  });
  return result;
}

Matrix Table::read_or_nan(Index begin, Index end) const {
  const Table part = slice(begin, end);
  Matrix result(part.rows(), cols(), Dtype::float64, Device(), source());
  reading(*this, [&] {
    parallel_blocks(part.rows(), rows_per_task(file_cols()), [&](Index first, Index last) {
      RowReader reader(*storage_, columns_);
      double* const out = host_data<double>(result);
      for (Index row = first; row < last; ++row) reader.read(part.file_row(row), out + row * cols());
    });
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

std::vector<ColumnSummary> Table::summarize() const {
  const bool is_sparse = is_read_sparsely(*storage_, columns_);
  // Each part has a summary of every column, which for a wide sparse file is the greater work.
  const Index most_parts = is_sparse ? std::clamp<Index>((1 << 20) / (cols() + 1), 1, 64) : 64;
  const Index block = std::max(rows_per_task(file_cols()), ceil_div(rows_, most_parts));
  std::vector<std::vector<ColumnSummary>> parts(ceil_div(rows_, block));
  reading(*this, [&] {
    parallel_blocks(rows_, block, [&](Index first, Index last) {
      std::vector<ColumnSummary>& part = parts[first / block];
      part.resize(cols());
      (is_sparse ? summarize_sparse : summarize_dense)(*storage_, *this, first, last, part);
      if (!row_list_) storage_->release(file_row(first), file_row(last - 1));
    });
  });
  if (parts.empty()) return std::vector<ColumnSummary>(cols());
  std::vector<ColumnSummary> total = std::move(parts.front());
  for (const std::vector<ColumnSummary>& part : std::span(parts).subspan(1)) {
    for (Index col = 0; col < cols(); ++col) merge(total[col], part[col]);
  }
  return total;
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
  reading(*this, [&] {
    parallel_blocks(rows_, rows_per_task(file_cols()), [&](Index first, Index last) {
      RowReader reader(*storage_, column);
      for (Index row = first; row < last; ++row) {
        double cell = 0;
        if (compares_numbers) reader.read(file_row(row), &cell);
        if (!compares_numbers) require_no_lost_pages(*storage_);
        const bool is_match =
            compares_numbers ? cell == stored : storage_->read_text(file_row(row), column[0]) == value;
        matches[row] = is_match ? 1 : 0;
      }
    });
  });
  std::vector<Index> rows;
  for (Index row = 0; row < rows_; ++row) {
    if (matches[row] != 0) rows.push_back(row);
  }
  return select_rows(std::move(rows));
}

}  // namespace tandem
