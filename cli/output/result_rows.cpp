#include "output/result_rows.h"

#include "output/summaries.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"

namespace tandem::cli {
namespace {

ResultRows result_rows(const TableShare& share, const std::vector<std::string>& keep, bool needs_every_row) {
  ResultRows rows{.file_row = [share](Index row) { return share.file_row(row); },
                  .first_own_row = share.first_own_row(),
                  .first_kept_row = needs_every_row ? 0 : share.first_own_row()};
  for (const Index col : find_columns(share.own(), keep)) {
    const Table own = share.own().select_columns({col});
    rows.kept.push_back({column_names(column_keys(own))[0], needs_every_row ? share.whole_column(col) : own});
  }
  return rows;
}

}  // namespace

Index ResultRows::add_kept_parts(std::vector<ResultPart>& parts, const std::string& prefix) const {
  for (const auto& [name, texts] : kept) parts.push_back({.name = prefix + name, .texts = texts});
  return std::ssize(kept);
}

Matrix ResultRows::kept_rows(Index count, const std::function<Index(Index)>& own_row) const {
  return index_column(kept.empty() ? 0 : count, [&](Index i) { return first_own_row - first_kept_row + own_row(i); });
}

ResultRows all_result_rows(const TableShare& share, const std::vector<std::string>& keep) {
  return result_rows(share, keep, true);
}

ResultRows own_result_rows(const TableShare& share, const std::vector<std::string>& keep,
                           const std::filesystem::path& output) {
  return result_rows(share, keep, !is_path_per_rank(output));
}

void write_row_values(const std::filesystem::path& path, const ResultRows& rows, const std::string& row_heading,
                      const std::string& value_heading, const Matrix& values, const Cluster& ranks) {
  std::vector<ResultPart> parts = {{row_heading}, {value_heading}};
  const Index kept = rows.add_kept_parts(parts, "");
  std::vector<Matrix> columns = {index_column(values.rows(), [&](Index row) { return rows.own_file_row(row); }),
                                 values};
  columns.insert(columns.end(), kept, rows.kept_rows(values.rows(), std::identity()));
  const std::unique_ptr<ResultWriter> writer = create_shared_result(path, values.rows(), std::move(parts), ranks);
  writer->write(0, columns);
  writer->commit();
}

}  // namespace tandem::cli
