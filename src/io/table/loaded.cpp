// A text table whose cells have been parsed once, and are read from memory from then on.

#include <mutex>
#include <numeric>

#include "io/table.h"
#include "matrix/matrix.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

// It has the rows and columns of the origin's file, but only those of the origin's view may be read.
class LoadedStorage final : public TableStorage {
 public:
  explicit LoadedStorage(const Table& origin)
      : TableStorage(storage_of(origin)),
        origin_(origin),
        range_(file_rows_of(origin_, 0, origin_.rows())),
        block_rows_(rows_per_task(origin.file_cols())),
        numbers_(origin.rows(), origin.cols(), Dtype::float64, Device(), origin.source()),
        blocks_(ceil_div(origin.rows(), block_rows_)),
        column_slots_(cols),
        tallies_(origin.cols()) {
    is_loaded = true;
    applied_missing_values = missing_values_of(origin_);
    for (Index col = 0; col < origin.cols(); ++col) column_slots_[origin.file_columns()[col]] = col;
    if (range_.list != nullptr) row_slots_.resize(rows);
    for (Index row = 0; row < origin.rows() && range_.list != nullptr; ++row) row_slots_[range_[row]] = row;
    std::mutex mutex;
    read_in_blocks(origin_, block_rows_, [&](Index first, Index last) {
      const std::vector<Tally> own = load_block(first, last);
      const std::scoped_lock lock(mutex);
      for (std::size_t col = 0; col < own.size(); ++col) tallies_[col].add(own[col]);
    });
  }

  void read_block(const FileRows& range, const std::vector<Index>& columns, NumberBlock out) const override {
    std::vector<Index> own(columns.size());
    std::ranges::transform(columns, own.begin(), [&](Index col) { return column_slots_[col]; });
    if (row_slots_.empty() && (range_.first == 0 || range.list == nullptr)) {
      return gather_block(numbers_, {range.list, range.first - range_.first, range.count}, own, out);
    }
    std::vector<Index> slots(range.count);
    for (Index i = 0; i < range.count; ++i) slots[i] = slot_of(range[i]);
    gather_block(numbers_, {slots.data(), 0, range.count}, own, out);
  }

  void read_cells(Index row, CellRow& out) const override {
    const Index slot = slot_of(row);
    const Block& block = blocks_[slot / block_rows_];
    const Index place = slot % block_rows_;
    const double* const numbers = host_data<double>(numbers_) + slot * numbers_.cols();
    for (const Index col : out.columns) {
      const Index own = column_slots_[col];
      Cell& cell = out.cells[col] = {block.kinds[place * numbers_.cols() + own], 0, numbers[own]};
      if (!block.texts[own].empty()) cell.text = block.texts[own][place];
      const bool is_small =
          is_among(cell.kind, kinds_of(CellKind::integer, CellKind::boolean)) && std::abs(cell.number) < 0x1p53;
      if (is_small) cell.whole = static_cast<std::int64_t>(cell.number);
      const bool needs_text = is_among(cell.kind, worded_kinds) && cell.text.empty();
      const bool needs_digits =
          out.is_exact && !is_small && !is_among(cell.kind, worded_kinds) && cell.kind != CellKind::null;
      if (needs_text || needs_digits) return read_row_cells(origin_, slot, out);
    }
  }

  std::string read_text(Index row, Index col) const override { return storage_of(origin_).read_text(row, col); }
  std::string locate(Index row) const override { return storage_of(origin_).locate(row); }

  const Tally* known_tally(const FileRows& range, Index col) const override {
    return range == range_ || range == FileRows() ? &tallies_[column_slots_[col]] : nullptr;
  }

 private:
  // The cells whose text is kept, since they may be names.
  static constexpr CellKinds worded_kinds =
      mark_kinds | ambiguous_kinds | kinds_of(CellKind::text, CellKind::boolean, CellKind::digits);

  struct Block {
    std::vector<CellKind> kinds;                       // For each row and column.
    std::vector<std::vector<std::string_view>> texts;  // For each column that has words. They lie in the file's bytes.
  };

  Index slot_of(Index row) const { return row_slots_.empty() ? row - range_.first : row_slots_[row]; }

  std::vector<Tally> load_block(Index first, Index last) {
    const Index width = numbers_.cols();
    Block& block = blocks_[first / block_rows_];
    block = {std::vector<CellKind>((last - first) * width), std::vector<std::vector<std::string_view>>(width)};
    std::vector<Tally> tallies(width);
    CellReader reader(origin_, /*is_exact=*/false);
    double* number = host_data<double>(numbers_) + first * width;
    CellKind* kind = block.kinds.data();
    for (Index row = first; row < last; ++row) {
      reader.read(row);
      for (Index col = 0; col < width; ++col) {
        const Cell& cell = reader[col];
        *number++ = cell.number;
        *kind++ = cell.kind;
        tallies[col].add(cell);
        if (!is_among(cell.kind, worded_kinds) || !reader.is_lasting(col)) continue;
        block.texts[col].resize(last - first);
        block.texts[col][row - first] = cell.text;
      }
    }
    release_rows(origin_, first, last);
    return tallies;
  }

  Table origin_;
  FileRows range_;
  Index block_rows_;
  Matrix numbers_;
  std::vector<Block> blocks_;
  std::vector<Index> column_slots_, row_slots_;  // The origin's column and row for each of the file's.
  std::vector<Tally> tallies_;
};

}  // namespace

Table Table::loaded() const {
  if (!storage_->takes_delimiter || storage_->is_loaded || rows() == 0) return *this;
  // A table that would crowd out the work on it stays in its file.
  if (rows() * cols() * sizeof(double) > Device().info().memory_bytes / 4) return *this;
  const ProfilePhase phase("load_table");
  try {
    return with_storage(*this, std::make_shared<const LoadedStorage>(*this));
  } catch (
      const DataError&) {  // Some line cannot be read. Whoever reads the table reports it, with the other problems.
    return *this;
  }
}

void load_together(const std::vector<Table*>& tables) {
  for (const Table* first : tables) {
    std::vector<Table*> group;
    std::vector<Table> views;
    for (Table* table : tables) {
      if (table->cols() == 0 || !share_rows(*table, *first)) continue;
      group.push_back(table);
      views.push_back(*table);
    }
    if (views.empty()) continue;
    const Table all = Table::join(views).loaded();
    for (Index col = 0; Table * table : group) {
      std::vector<Index> columns(table->cols());
      std::iota(columns.begin(), columns.end(), std::exchange(col, col + table->cols()));
      *table = all.select_columns(columns);
    }
  }
}

}  // namespace tandem
