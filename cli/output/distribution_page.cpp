#include "output/distribution_page.h"

#include <fmt/core.h>

#include <cmath>
#include <ranges>

#include "output/summaries.h"
#include "tandem/io/internal/choose.h"

namespace tandem::cli {

void add_distribution_section(Page& page, const std::string& title, const std::string& quantity,
                              const Spread& distribution, const ResultRows& rows,
                              const std::optional<Table>& features) {
  constexpr Index most_columns = 12;
  page.add_heading(title);
  page.add_spread(quantity, distribution);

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
