#include "core/fail.h"
#include "io/storage.h"
#include "tandem/io/table.h"

namespace tandem {
namespace {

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

Table Table::join(const std::vector<Table>& tables) {
  std::vector<JoinedPart> parts;
  for (const Table& table : tables) {
    if (table.cols() > 0) parts.push_back({table});
  }
  if (parts.empty()) fail<ShapeError>("there are no columns to join");
  return Table(std::make_shared<const JoinedStorage>(std::move(parts)));
}

}  // namespace tandem
