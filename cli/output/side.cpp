#include "output/side.h"

#include "options/shared_options.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"

namespace tandem::cli {
namespace {

Side make_side(const TableShare& share, const std::vector<std::string>& keep, bool needs_every_row) {
  Side side{.file_row = [share](Index row) { return share.file_row(row); },
            .first_own_row = share.first_own_row(),
            .first_kept_row = needs_every_row ? 0 : share.first_own_row()};
  for (const Index col : find_columns(share.own(), keep)) {
    const Table own = share.own().select_columns({col});
    side.kept.push_back({column_names(column_keys(own))[0], needs_every_row ? share.whole_column(col) : own});
  }
  return side;
}

}  // namespace

Index Side::add_kept_parts(std::vector<ResultPart>& parts, const std::string& prefix) const {
  for (const auto& [name, texts] : kept) parts.push_back({.name = prefix + name, .texts = texts});
  return std::ssize(kept);
}

Matrix Side::kept_rows(Index count, const std::function<Index(Index)>& own_row) const {
  return index_column(kept.empty() ? 0 : count, [&](Index i) { return first_own_row - first_kept_row + own_row(i); });
}

Side side_of(const TableShare& share, const std::vector<std::string>& keep) { return make_side(share, keep, true); }

Side own_side_of(const TableShare& share, const std::vector<std::string>& keep, const std::filesystem::path& output) {
  return make_side(share, keep, !is_path_per_rank(output));
}

}  // namespace tandem::cli
