#include <algorithm>

#include "core/fail.h"
#include "io/storage.h"

namespace tandem {
namespace {

class SparseStorage final : public TableStorage {
 public:
  explicit SparseStorage(std::vector<SparseCell> cells) {
    is_sparse = true;
    std::ranges::stable_sort(cells, {}, &SparseCell::row);
    cells_ = std::make_shared<const std::vector<SparseCell>>(std::move(cells));
  }

  void read_stored(Index row, const std::function<void(Index, double)>& take) const override {
    for (const SparseCell& cell : cells_of(row)) take(cell.col, cell.value);
  }

  std::string read_text(Index row, Index col) const override {
    const std::span<const SparseCell> own = cells_of(row);
    const auto cell = std::ranges::find(own, col, &SparseCell::col);
    return fmt::format("{}", cell == own.end() ? 0 : cell->value);
  }

  std::unique_ptr<TableStorage> resized(Index count, std::optional<Index> /*index_base*/) const override {
    if (count <= cols) return nullptr;
    auto wider = std::make_unique<SparseStorage>(*this);
    wider->cols = count;
    return wider;
  }

 private:
  std::span<const SparseCell> cells_of(Index row) const {
    return std::ranges::equal_range(*cells_, row, {}, &SparseCell::row);
  }

  std::shared_ptr<const std::vector<SparseCell>> cells_;
};

}  // namespace

std::unique_ptr<TableStorage> store_sparse(const std::string& source, Index rows, Index cols,
                                           std::vector<SparseCell> cells) {
  if (cols > max_columns) fail<ShapeError>("{} has {} columns; a table has 1 to {}", source, cols, max_columns);
  auto storage = std::make_unique<SparseStorage>(std::move(cells));
  storage->source = source;
  storage->format = fmt::format("sparse, of shape ({}, {})", rows, cols);
  storage->rows = rows;
  storage->cols = cols;
  return storage;
}

}  // namespace tandem
