#include "io/storage/text_column.h"

#include "io/bytes/text.h"

namespace tandem {
namespace {

class TextColumn final : public TableStorage {
 public:
  TextColumn(std::vector<std::string> cells, const std::string& name) : cells_(std::move(cells)) {
    if (!name.empty()) names = {name};
    source = "the list";
    format = "text";
    is_list = true;
    rows = std::ssize(cells_);
    cols = 1;
  }

  void read_numbers(Index row, std::span<const std::uint8_t> /*wanted*/, double* values) const override {
    *values = parse_number(cells_[row]).value_or(not_a_number);
  }
  void read_cells(Index row, CellRow& out) const override {
    out.cells[0] = parse_cell(cells_[row], {}, /*is_quoted=*/true);
  }
  std::string read_text(Index row, Index /*col*/) const override { return cells_[row]; }

 private:
  std::vector<std::string> cells_;
};

}  // namespace

std::unique_ptr<TableStorage> store_texts(std::vector<std::string> cells, const std::string& name) {
  return std::make_unique<TextColumn>(std::move(cells), name);
}

}  // namespace tandem
