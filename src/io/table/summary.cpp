// What a table's columns hold: their types and ranges, and their counts of numbers, texts and missing values.

#include <atomic>
#include <cmath>
#include <numeric>

#include "distributed/collectives.h"
#include "io/cells/time_cells.h"
#include "io/table.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

std::vector<Tally> merged(std::vector<std::vector<Tally>> parts, Index cols) {
  if (parts.empty()) return std::vector<Tally>(cols);
  std::vector<Tally> total = std::move(parts.front());
  for (const std::vector<Tally>& part : std::span(parts).subspan(1)) {
    for (Index col = 0; col < cols; ++col) total[col].add(part[col]);
  }
  return total;
}

// Each of these adds the rows from `first` to `last` to `part`, which has a tally for each column.
void tally_cells(const Table& table, Index first, Index last, std::vector<Tally>& part) {
  CellReader reader(table, /*is_exact=*/false);
  for (Index row = first; row < last; ++row) {
    reader.read(row);
    for (Index col = 0; col < std::ssize(part); ++col) part[col].add(reader[col]);
  }
}

void tally_reals(const Table& table, Index first, Index last, std::vector<Tally>& part) {
  const Index step = rows_per_task(table.cols());
  for (Index begin = first; begin < last; begin += step) {
    const Matrix block = table.read_or_nan(begin, std::min(last, begin + step));
    const double* value = block.values<double>().data();
    for (Index row = 0; row < block.rows(); ++row) {
      for (Tally& column : part) column.add(real_cell(*value++));
    }
  }
}

void tally_sparse(const Table& table, Index first, Index last, std::vector<Tally>& part) {
  for (Index row = first; row < last; ++row) {
    storage_of(table).for_each_stored(table.file_columns(), table.file_row(row),
                                      [&](Index col, double value) { part[col].add(real_cell(value)); });
  }
  for (Tally& column : part) {
    const Index zeros = last - first - column.numbers - column.nulls - column.infinities;
    if (zeros > 0) column.add(Tally{.kinds = kinds_of(CellKind::real), .numbers = zeros, .min = 0, .max = 0});
  }
}

std::vector<Tally> tally_own(const Table& table) {
  const TableStorage& storage = storage_of(table);
  const std::vector<Index>& columns = table.file_columns();
  std::vector<Tally> tallies;
  for (const Index col : columns) {
    const bool may_be_known = table.rows() > 0 && (missing_values_of(table) == nullptr ||
                                                   missing_values_of(table) == storage.applied_missing_values);
    const Tally* const known = may_be_known ? storage.known_tally(file_rows_of(table, 0, table.rows()), col) : nullptr;
    if (known == nullptr) break;
    tallies.push_back(*known);
  }
  if (tallies.size() == columns.size()) return tallies;

  const bool is_sparse = storage.is_read_sparsely(columns) && missing_values_of(table) == nullptr;
  const auto is_real = [&](Index col) { return storage.declared_type(col) == ColumnType::real; };
  const auto add_rows = is_sparse ? tally_sparse : std::ranges::all_of(columns, is_real) ? tally_reals : tally_cells;
  // Each part has a tally of every column, which for a wide file is the greater work.
  const Index most_parts = std::clamp<Index>((1 << 19) / (table.cols() + 1), 1, 64);
  const Index block = std::max(rows_per_task(table.file_cols()), ceil_div(table.rows(), most_parts));
  std::vector<std::vector<Tally>> parts(ceil_div(table.rows(), block));
  read_in_blocks(table, block, [&](Index first, Index last) {
    std::vector<Tally>& part = parts[first / block];
    part.resize(table.cols());
    add_rows(table, first, last, part);
    release_rows(table, first, last);
  });
  tallies = merged(std::move(parts), table.cols());
  for (Index col = 0; col < table.cols(); ++col) tallies[col].declared = storage.declared_type(columns[col]);
  return tallies;
}

// Whether a value is one that people and instruments write for an unknown one: nines, or the limit of a type.
bool is_usual_stand_in(double value) {
  std::string digits = fmt::format("{:g}", std::abs(value));
  std::erase(digits, '.');
  const bool is_nines = std::abs(value) > 9.5 && digits.find_first_not_of('9') == std::string::npos;
  return is_nines || std::abs(value) >= 1e20 || value == -32768 || value == 32767 || value == 65535 || value == -999.25;
}

}  // namespace

std::vector<Tally> tally_columns(const Table& own, const Cluster& cluster) {
  return cluster.size() == 1 ? tally_own(own) : merged(all_gather(cluster, tally_own(own)), own.cols());
}

std::optional<Index> Table::stored_cells() const {
  if (!storage_->is_sparse) return std::nullopt;
  std::vector<bool> is_chosen(file_cols());
  for (const Index col : columns_) is_chosen[col] = true;
  std::atomic<Index> total = 0;
  read_in_blocks(*this, 1024, [&](Index first, Index last) {
    Index count = 0;
    for (Index row = first; row < last; ++row) {
      storage_->read_stored(file_row(row), [&](Index col, double /*value*/) { count += is_chosen[col] ? 1 : 0; });
    }
    total += count;
  });
  return total;
}

std::string time_text(TimeKind kind, double seconds) {
  if (!(std::abs(seconds) < 1e15)) return fmt::format("{}", seconds);
  const std::int64_t per_second = std::abs(seconds) < 1e6 ? 1'000'000'000 : 1000;
  return time_text(time_cell(kind, std::llround(static_cast<double>(per_second) * seconds), {per_second}));
}

std::vector<ColumnSummary> Table::summarize() const { return summarize_all(*this, {}); }

std::vector<ColumnSummary> summarize_all(const Table& own, const Cluster& cluster) {
  std::vector<ColumnSummary> summaries(own.cols());
  std::ranges::transform(tally_columns(own, cluster), summaries.begin(), &Tally::summary);
  return summaries;
}

std::vector<std::optional<double>> likely_missing_values(const Table& table,
                                                         const std::vector<ColumnSummary>& summaries) {
  std::vector<std::optional<double>> likely(table.cols());
  std::vector<Index> suspects;
  for (Index col = 0; col < table.cols() && !storage_of(table).is_sparse; ++col) {
    if (summaries[col].type > ColumnType::integer) continue;
    for (const double extreme : {summaries[col].max, summaries[col].min}) {
      if (is_usual_stand_in(extreme)) likely[col] = extreme;
    }
    if (likely[col]) suspects.push_back(col);
  }
  if (suspects.empty()) return likely;
  std::vector<Tally> others(suspects.size());
  const Table suspect = table.select_columns(suspects);
  for (Index begin = 0, step = 64 * rows_per_task(table.file_cols()); begin < table.rows(); begin += step) {
    const Matrix block = suspect.read_or_nan(begin, std::min(table.rows(), begin + step));
    for (std::size_t at = 0; const double value : block.values<double>()) {
      const std::size_t i = at++ % suspects.size();
      if (value != likely[suspects[i]]) others[i].add(real_cell(value));
    }
  }
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    std::optional<double>& value = likely[suspects[i]];
    const double gap = std::max(others[i].min - value.value_or(0), value.value_or(0) - others[i].max);
    if (others[i].numbers == 0 || gap <= others[i].max - others[i].min) value.reset();
  }
  return likely;
}

std::vector<Index> complete_rows(const Table& own, const Cluster& cluster) {
  std::vector<Index> gappy;
  std::vector<CellKinds> missing;
  for (Index col = 0; const Tally& tally : tally_columns(own, cluster)) {
    if (tally.has(tally.missing_kinds())) {
      gappy.push_back(col);
      missing.push_back(tally.missing_kinds());
    }
    ++col;
  }
  std::vector<std::uint8_t> has_gap(own.rows());
  if (const Table table = own.select_columns(gappy); !gappy.empty()) {
    read_in_blocks(table, rows_per_task(table.file_cols()), [&](Index first, Index last) {
      CellReader reader(table, /*is_exact=*/false);
      for (Index row = first; row < last; ++row) {
        reader.read(row);
        for (Index col = 0; col < table.cols(); ++col) has_gap[row] |= is_among(reader[col].kind, missing[col]) ? 1 : 0;
      }
      release_rows(table, first, last);
    });
  }
  std::vector<Index> rows;
  for (Index row = 0; row < own.rows(); ++row) {
    if (has_gap[row] == 0) rows.push_back(row);
  }
  return rows;
}

}  // namespace tandem
