// What a table's columns hold: their ranges, and their counts of numbers, texts and missing values.

#include <atomic>
#include <cmath>

#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/storage/row_reader.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

void merge(ColumnSummary& total, const ColumnSummary& part) {
  if (part.numbers > 0) {
    total.min = total.numbers > 0 ? std::min(total.min, part.min) : part.min;
    total.max = total.numbers > 0 ? std::max(total.max, part.max) : part.max;
  }
  total.numbers += part.numbers;
  total.texts += part.texts;
  total.missing += part.missing;
}

std::vector<ColumnSummary> merge_parts(std::vector<std::vector<ColumnSummary>> parts, Index cols) {
  if (parts.empty()) return std::vector<ColumnSummary>(cols);
  std::vector<ColumnSummary> total = std::move(parts.front());
  for (const std::vector<ColumnSummary>& part : std::span(parts).subspan(1)) {
    for (Index col = 0; col < cols; ++col) merge(total[col], part[col]);
  }
  return total;
}

// Adds the rows from `first` to `last` to `part`, which has a summary for each column.
void summarize_dense(const Table& table, Index first, Index last, std::vector<ColumnSummary>& part) {
  RowReader reader(storage_of(table), table.file_columns());
  std::vector<double> values(table.cols());
  for (Index row = first; row < last; ++row) {
    reader.read(table.file_row(row), values.data());
    const std::string* texts = nullptr;
    for (std::size_t col = 0; col < values.size(); ++col) {
      if (const double value = values[col]; std::isfinite(value)) {
        merge(part[col], {.numbers = 1, .min = value, .max = value});
        continue;
      }
      if (texts == nullptr) texts = reader.texts(table.file_row(row));
      ++(is_missing_cell(texts[table.file_columns()[col]]) ? part[col].missing : part[col].texts);
    }
  }
}

void summarize_sparse(const Table& table, Index first, Index last, std::vector<ColumnSummary>& part) {
  for (Index row = first; row < last; ++row) {
    for_each_stored(storage_of(table), table.file_columns(), table.file_row(row), [&](Index col, double value) {
      merge(part[col], std::isfinite(value) ? ColumnSummary{.numbers = 1, .min = value, .max = value}
                                            : ColumnSummary{.missing = 1});
    });
  }
  for (ColumnSummary& column : part) merge(column, {.numbers = last - first - column.numbers - column.missing});
}

}  // namespace

std::optional<Index> Table::stored_cells() const {
  if (!storage_->is_sparse) return std::nullopt;
  std::vector<bool> is_chosen(file_cols());
  for (const Index col : columns_) is_chosen[col] = true;
  std::atomic<Index> total = 0;
  read_in_blocks(*storage_, rows_, 1024, [&](Index first, Index last) {
    Index count = 0;
    for (Index row = first; row < last; ++row) {
      storage_->read_stored(file_row(row), [&](Index col, double /*value*/) { count += is_chosen[col] ? 1 : 0; });
    }
    total += count;
  });
  return total;
}

std::vector<ColumnSummary> Table::summarize() const {
  const bool is_sparse = is_read_sparsely(*storage_, columns_);
  // Each part has a summary of every column, which for a wide sparse file is the greater work.
  const Index most_parts = is_sparse ? std::clamp<Index>((1 << 20) / (cols() + 1), 1, 64) : 64;
  const Index block = std::max(rows_per_task(file_cols()), ceil_div(rows_, most_parts));
  std::vector<std::vector<ColumnSummary>> parts(ceil_div(rows_, block));
  read_in_blocks(*storage_, rows_, block, [&](Index first, Index last) {
    std::vector<ColumnSummary>& part = parts[first / block];
    part.resize(cols());
    (is_sparse ? summarize_sparse : summarize_dense)(*this, first, last, part);
    if (!row_list_) storage_->release(file_row(first), file_row(last - 1));
  });
  return merge_parts(std::move(parts), cols());
}

std::vector<ColumnSummary> summarize_all(const Table& own, const Cluster& cluster) {
  return merge_parts(all_gather(cluster, own.summarize()), own.cols());
}

}  // namespace tandem
