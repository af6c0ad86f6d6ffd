// Tables of what the caller already holds: a matrix, pixels, texts, or other tables.

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/storage/array_storage.h"
#include "io/storage/text_column.h"
#include "io/table.h"
#include "io/table/missing_values.h"
#include "tandem/io/internal/table.h"
#include "tandem/io/table.h"

namespace tandem {
namespace {

std::unique_ptr<TableStorage> store_named_columns(const Matrix& values, std::vector<std::string> names) {
  if (!names.empty() && std::ssize(names) != values.cols()) {
    fail<ShapeError>("Table: {} for {}", counted(std::ssize(names), "name"), counted(values.cols(), "column"));
  }
  std::unique_ptr<TableStorage> storage = store_matrix("the matrix", values);
  storage->names = std::move(names);
  return storage;
}

class JoinedStorage final : public TableStorage {
 public:
  explicit JoinedStorage(std::vector<Table> parts) : parts_(std::move(parts)) {
    source = parts_.front().source();
    format = "joined";
    rows = parts_.front().rows();
    for (std::size_t part = 0; const Table& table : parts_) {
      if (table.rows() != rows) fail<ShapeError>("cannot join tables of {} and {} rows", rows, table.rows());
      for (const Index col : table.file_columns()) places_.push_back({part, col});
      std::ranges::copy(storage_of(table).mappings, std::back_inserter(mappings));
      std::ranges::copy(table.names(), std::back_inserter(names));
      std::ranges::copy(column_units(table), std::back_inserter(units));
      ++part;
    }
    cols = std::ssize(places_);
    if (std::ssize(names) != cols) names.clear();
  }

  void read_block(const FileRows& range, const std::vector<Index>& columns, NumberBlock out) const override {
    std::vector<Index> rows_of_part(range.count);
    std::vector<double> values;
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const std::vector<Index> own = columns_of(part, columns);
      if (own.empty()) continue;
      for (Index i = 0; i < range.count; ++i) rows_of_part[i] = parts_[part].file_row(range[i]);
      values.resize(range.count * own.size());
      storage_of(parts_[part]).read_block({rows_of_part.data(), 0, range.count}, own, values.data());
      if (const MissingValues* missing = missing_values_of(parts_[part])) missing->blank_out(std::span(values), own);
      const double* value = values.data();
      std::visit(
          [&]<class T>(T* to) {
            for (std::size_t at = 0, count = range.count * columns.size(); at < count; at += columns.size()) {
              for (std::size_t i = 0; i < columns.size(); ++i) {
                if (places_[columns[i]].part == part) to[at + i] = static_cast<T>(*value++);
              }
            }
          },
          out);
    }
  }

  void read_cells(Index row, CellRow& out) const override {
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const Table& table = parts_[part];
      if (out.parts.size() == part)
        out.parts.emplace_back(table.file_cols(), columns_of(part, out.columns), out.is_exact);
      if (!out.parts[part].columns.empty()) read_row_cells(table, row, out.parts[part]);
    }
    for (const Index col : out.columns) out.cells[col] = out.parts[places_[col].part].cells[places_[col].col];
  }

  std::string read_text(Index row, Index col) const override {
    const Table& table = parts_[places_[col].part];
    return storage_of(table).read_text(table.file_row(row), places_[col].col);
  }

  std::optional<ColumnType> declared_type(Index col) const override {
    return storage_of(parts_[places_[col].part]).declared_type(places_[col].col);
  }

  std::string locate(Index row) const override { return storage_of(parts_[0]).locate(parts_[0].file_row(row)); }

 private:
  struct Place {
    std::size_t part;
    Index col;  // In the part's file.
  };

  std::vector<Index> columns_of(std::size_t part, const std::vector<Index>& columns) const {
    std::vector<Index> own;
    for (const Index col : columns) {
      if (places_[col].part == part) own.push_back(places_[col].col);
    }
    return own;
  }

  std::vector<Table> parts_;
  std::vector<Place> places_;
};

}  // namespace

Table::Table(const Matrix& values, std::vector<std::string> names)
    : Table(store_named_columns(values, std::move(names))) {}

Table Table::of_bytes(const std::uint8_t* values, Index rows, Index cols, std::shared_ptr<const void> owner) {
  const Bytes data{
      "the array", {reinterpret_cast<const char*>(values), static_cast<std::size_t>(rows * cols)}, std::move(owner)};
  std::unique_ptr<TableStorage> storage = store_dense_array(data, {'u', 1}, {rows, cols});
  storage->holds_images = true;
  return Table(std::move(storage));
}

Table::Table(std::vector<std::string> cells, const std::string& name) : Table(store_texts(std::move(cells), name)) {}

Table Table::join(const std::vector<Table>& tables) {
  std::vector<Table> parts;
  std::ranges::copy_if(tables, std::back_inserter(parts), [](const Table& table) { return table.cols() > 0; });
  if (parts.empty()) fail<ShapeError>("there are no columns to join");
  // Columns of one file stay a view of it, so that its rows are parsed once.
  Table view = parts.front();
  for (const Table& part : std::span(parts).subspan(1)) {
    if (!share_rows(part, view)) return Table(std::make_shared<const JoinedStorage>(std::move(parts)));
    view.columns_.insert(view.columns_.end(), part.columns_.begin(), part.columns_.end());
  }
  return view;
}

}  // namespace tandem
