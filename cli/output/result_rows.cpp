#include "output/result_rows.h"

#include <fmt/core.h>

#include <cmath>
#include <ranges>

#include "output/summaries.h"
#include "process/ranks.h"
#include "tandem/core/internal/output_file.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"
#include "tandem/io/internal/table.h"

namespace tandem::cli {

ResultRows result_rows(const TableShare& share, const std::vector<std::string>& keep,
                       const std::filesystem::path& output) {
  const bool needs_every_row = !is_path_per_rank(output);
  ResultRows rows{.file_row = [share](Index row) { return share.file_row(row); },
                  .first_own_row = share.first_own_row(),
                  .first_kept_row = needs_every_row ? 0 : share.first_own_row()};
  // An image is known by its file.
  if (const std::optional<Table> files = files_of_rows(share.own())) {
    const auto files_of = [](const Table& images) { return files_of_rows(images).value_or(images); };
    rows.kept.push_back({"file", needs_every_row ? share.whole_column(files_of) : *files});
  }
  for (const Index col : find_columns(share.own(), keep)) {
    const Table own = share.own().select_columns({col});
    rows.kept.push_back({column_names(column_keys(own))[0], needs_every_row ? share.whole_column(col) : own});
  }
  return rows;
}

Index ResultRows::add_kept_parts(std::vector<ResultPart>& parts, const std::string& prefix) const {
  for (const auto& [name, texts] : kept) parts.push_back({.name = prefix + name, .texts = texts});
  return std::ssize(kept);
}

Matrix ResultRows::kept_rows(Index count, const std::function<Index(Index)>& own_row) const {
  return index_column(kept.empty() ? 0 : count, [&](Index i) { return first_own_row - first_kept_row + own_row(i); });
}

void write_columns(const std::filesystem::path& path, std::vector<ResultPart> parts, const std::vector<Matrix>& columns,
                   const Cluster& ranks) {
  const ProfilePhase phase("write_result");
  const std::unique_ptr<ResultWriter> writer = create_shared_result(path, columns[0].rows(), std::move(parts), ranks);
  writer->write(0, columns);
  writer->commit();
}

void write_row_values(const std::filesystem::path& path, const ResultRows& rows, const std::string& row_heading,
                      const std::vector<RowValues>& all, const Cluster& ranks) {
  const Index count = all[0].values.rows();
  std::vector<ResultPart> parts = {{row_heading}};
  std::vector<Matrix> columns = {index_column(count, [&](Index row) { return rows.own_file_row(row); })};
  for (const auto& [heading, values] : all) {
    parts.push_back({heading});
    columns.push_back(values);
  }
  const Index kept = rows.add_kept_parts(parts, "");
  columns.insert(columns.end(), kept, rows.kept_rows(count, std::identity()));
  write_columns(path, std::move(parts), columns, ranks);
}

std::size_t room_for(const std::filesystem::path& output, const Cluster& ranks) {
  const std::filesystem::path own = path_to_write(output, ranks);
  if (own.empty() || own == "-" || output_target(own).is_stream()) return SIZE_MAX;
  std::error_code unknown;  // On an error, space() gives the greatest size.
  return std::filesystem::space(output_target(own).path.parent_path(), unknown).free;
}

void add_distribution_section(Page& page, const std::string& title, const std::string& quantity,
                              const Distribution& distribution, const ResultRows& rows,
                              const std::optional<Table>& features) {
  constexpr Index most_columns = 12;
  page.add_heading(title);
  page.add_distribution(quantity, distribution);

  std::vector<std::vector<std::string>> cells = {{"row", quantity}};
  for (const auto& [row, value] : distribution.unusual()) {
    cells.push_back({std::to_string(rows.file_row(row)), std::isfinite(value) ? fmt::format("{:.6g}", value) : "none"});
  }
  const auto add_column = [&](const std::string& name, const Table& table, Index col) {
    cells[0].push_back(name);
    for (std::size_t i = 1; i < cells.size(); ++i)
      cells[i].push_back(table.text(distribution.unusual()[i - 1].row, col));
  };
  for (const auto& [name, texts] : rows.kept | std::views::take(most_columns)) add_column(name, texts, 0);
  if (features) {
    const std::vector<std::string> names = column_names(column_keys(*features));
    for (Index col = 0; col < std::min(features->cols(), most_columns); ++col) add_column(names[col], *features, col);
  }
  page.add_heading("The most unusual rows");
  page.add_table(cells);
}

}  // namespace tandem::cli
