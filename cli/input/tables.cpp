#include "input/tables.h"

#include <algorithm>

#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"

namespace tandem::cli {
namespace {

TableShare read_with_notes(const std::filesystem::path& path, const TextOptions& options, const Context& context) {
  TableShare share(path, options, context.ranks);
  for (const std::string& note : share.own().notes()) {
    context.console.note(share.own().source() + ": " + note, is_path_per_rank(path));
  }
  return share;
}

}  // namespace

TableShare read_first_table(const std::filesystem::path& path, const DataOptions& data, const Context& context) {
  return read_with_notes(path, data.text, context).choose(data.rows, data.where);
}

TableShare read_further_table(const std::filesystem::path& path, const DataOptions& data, const Context& context,
                              const std::string& range, std::vector<std::string> conditions) {
  const TableShare share = read_with_notes(path, data.text, context);
  std::ranges::copy_if(data.where, std::back_inserter(conditions), [&](const std::string& condition) {
    return has_column(share.own(), condition.substr(0, condition.find('=')));
  });
  return share.choose(range, conditions);
}

std::optional<Table> read_targets(const Table& table, const std::filesystem::path& labels, const ColumnChoice& choice,
                                  const TextOptions& text, const Cluster& ranks) {
  if (!labels.empty()) return read_labels(path_for_rank(labels, ranks), table, text);
  if (!choice.target.empty()) return table.select_columns(find_columns(table, choice.target));
  return table.own_labels();
}

}  // namespace tandem::cli
