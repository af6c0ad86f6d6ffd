// Tables of values that the caller already holds.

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

}  // namespace tandem
