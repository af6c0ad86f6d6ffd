// Tables of what the caller already holds: a matrix, pixels, texts, or other tables.

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/storage/array_storage.h"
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

class TextColumn final : public TableStorage {
 public:
  TextColumn(std::vector<std::string> cells, const std::string& name) : cells_(std::move(cells)) {
    if (!name.empty()) names = {name};
    source = "the list";
    format = "text";
    rows = std::ssize(cells_);
    cols = 1;
  }

  void read_numbers(Index row, std::span<const std::uint8_t> /*wanted*/, double* values) const override {
    *values = parse_number(cells_[row]).value_or(not_a_number);
  }
  std::string read_text(Index row, Index /*col*/) const override { return cells_[row]; }

 private:
  std::vector<std::string> cells_;
};

struct JoinedPart {
  Table table;
  std::vector<std::uint8_t> wanted;
};

class JoinedStorage final : public TableStorage {
 public:
  explicit JoinedStorage(std::vector<JoinedPart> parts) : parts_(std::move(parts)) {
    source = parts_.front().table.source();
    format = "joined";
    rows = parts_.front().table.rows();
    for (JoinedPart& part : parts_) {
      if (part.table.rows() != rows) fail<ShapeError>("cannot join tables of {} and {} rows", rows, part.table.rows());
      part.wanted.resize(storage_of(part.table).cols);
      for (const Index col : part.table.file_columns()) {
        part.wanted[col] = 1;
        places_.emplace_back(&part, col);
      }
      std::ranges::copy(storage_of(part.table).mappings, std::back_inserter(mappings));
      std::ranges::copy(part.table.names(), std::back_inserter(names));
    }
    cols = std::ssize(places_);
    if (std::ssize(names) != cols) names.clear();
  }

  void read_numbers(Index row, std::span<const std::uint8_t> /*wanted*/, double* values) const override {
    std::vector<double> own;
    for (const JoinedPart& part : parts_) {
      own.resize(part.wanted.size());
      storage_of(part.table).read_numbers(part.table.file_row(row), part.wanted, own.data());
      for (const Index col : part.table.file_columns()) *values++ = own[col];
    }
  }

  std::string read_text(Index row, Index col) const override {
    const auto& [part, own] = places_[col];
    return storage_of(part->table).read_text(part->table.file_row(row), own);
  }

 private:
  std::vector<JoinedPart> parts_;
  std::vector<std::pair<const JoinedPart*, Index>> places_;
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

Table::Table(std::vector<std::string> cells, const std::string& name)
    : Table(std::make_shared<const TextColumn>(std::move(cells), name)) {}

Table Table::join(const std::vector<Table>& tables) {
  std::vector<JoinedPart> parts;
  for (const Table& table : tables) {
    if (table.cols() > 0) parts.push_back({table});
  }
  if (parts.empty()) fail<ShapeError>("there are no columns to join");
  return Table(std::make_shared<const JoinedStorage>(std::move(parts)));
}

}  // namespace tandem
