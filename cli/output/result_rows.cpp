#include "output/result_rows.h"

#include "options/shared_options.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"

namespace tandem::cli {
namespace {

ResultRows result_rows(const TableShare& share, const std::vector<std::string>& keep, bool needs_every_row) {
  ResultRows side{.file_row = [share](Index row) { return share.file_row(row); },
                  .first_own_row = share.first_own_row(),
                  .first_kept_row = needs_every_row ? 0 : share.first_own_row()};
  for (const Index col : find_columns(share.own(), keep)) {
    const Table own = share.own().select_columns({col});
    side.kept.push_back({column_names(column_keys(own))[0], needs_every_row ? share.whole_column(col) : own});
  }
  return side;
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

}  // namespace tandem::cli
