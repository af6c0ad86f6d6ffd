#include "output/distribution_page.h"
#include "tandem/io/internal/choose.h"

#include <fmt/core.h>

#include <cmath>
#include <ranges>

namespace tandem::cli {

void add_spread(Page& page, const std::string& title, const std::string& what, const Spread& spread,
                const ResultRows& side, const std::optional<Table>& features) {
  constexpr Index most_columns = 12;
  page.add_heading(title);
  page.add_spread(what, spread);

  std::vector<std::vector<std::string>> cells = {{"row", what}};
  for (const auto& [row, value] : spread.unusual()) {
    cells.push_back({std::to_string(side.file_row(row)), std::isfinite(value) ? fmt::format("{:.6g}", value) : "none"});
  }
  const auto add_column = [&](const std::string& name, const Table& table, Index col) {
    cells[0].push_back(name);
    for (std::size_t i = 1; i < cells.size(); ++i) cells[i].push_back(table.text(spread.unusual()[i - 1].row, col));
  };
  for (const auto& [name, texts] : side.kept | std::views::take(most_columns)) add_column(name, texts, 0);
  if (features) {
    const std::vector<std::string> names = column_names(column_keys(*features));
    for (Index col = 0; col < std::min(features->cols(), most_columns); ++col) add_column(names[col], *features, col);
  }
  page.add_heading("The most unusual rows");
  page.add_table(cells);
}

void FarthestWatcher::write(Index first_query, std::span<const Matrix> found) {
  const std::vector<double> distances = found[1].to_vector<double>();
  for (Index query = 1; query <= found[1].rows(); ++query) spread_.add(distances[query * found[1].cols() - 1]);
  next_.write(first_query, found);
}

}  // namespace tandem::cli
