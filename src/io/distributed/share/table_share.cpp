#include "tandem/io/internal/share.h"

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/distributed/global_statistics.h"
#include "io/formats.h"
#include "tandem/io/choose.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

constexpr std::string_view rank_mark = "{rank}";

std::string with_rank(std::string path, std::string_view rank) {
  for (std::size_t at = 0; (at = path.find(rank_mark)) != std::string::npos;) path.replace(at, rank_mark.size(), rank);
  return path;
}

// A sparse file shows only the columns that its own rows use.
Table with_global_width(const Table& table, const Cluster& cluster) {
  const Index own_base = table.index_base().value_or(0);
  Index base = own_base;
  Index end = 0;
  for (const auto& [first, count] : gather_values(cluster, std::pair(own_base, table.cols()))) {
    base = std::min(base, first);
    end = std::max(end, first + count);
  }
  return table.resized(end - base, table.index_base() ? std::optional(base) : std::nullopt);
}

Table open_file(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster) {
  if (const std::optional<std::filesystem::path> unread = file_past_ranks(path, cluster)) {
    fail<DataError>("{} would be left out, as the job has {}; start a rank for each file of {}", unread->string(),
                    counted(cluster.size(), "rank"), path.string());
  }
  if (cluster.size() == 1) return read_table(path_for_rank(path, cluster), options);
  if (path == "-") fail<OptionError>("only the first rank has standard input; give a file");
  const bool is_own = is_path_per_rank(path);
  Table table = is_own ? with_global_width(read_table(path_for_rank(path, cluster), options), cluster)
                       : read_shared_table(path, options, cluster);
  require_same_columns(table, cluster);
  if (const Index rows = value_of_first(cluster, table.rows()); !is_own && rows != table.rows()) {
    fail<DataError>("{} has {} rows here, but {} on rank 0", table.source(), table.rows(), rows);
  }
  return table;
}

}  // namespace

bool is_path_per_rank(const std::filesystem::path& path) { return path.native().find(rank_mark) != std::string::npos; }

std::filesystem::path path_for_rank(const std::filesystem::path& path, const Cluster& cluster) {
  return with_rank(path, std::to_string(cluster.rank()));
}

std::optional<std::filesystem::path> file_past_ranks(const std::filesystem::path& path, const Cluster& cluster) {
  namespace fs = std::filesystem;
  if (!is_path_per_rank(path)) return std::nullopt;
  // The number may be in a folder's name, and the numbers may have gaps.
  const fs::path start = path.native().substr(0, path.native().find(rank_mark));
  const std::string prefix = start.filename();
  std::optional<int> lowest;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(start.parent_path() / ".", absent)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix)) continue;
    // Digits may follow the mark, so each length is tried.
    for (std::size_t digits = 1; digits <= 9; ++digits) {
      const Index rank = parse_integer(name.substr(prefix.size(), digits)).value_or(-1);
      if (rank < cluster.size() || rank >= lowest.value_or(INT32_MAX)) continue;
      if (fs::exists(file_of(with_rank(path, std::to_string(rank))), absent)) lowest = rank;
    }
  }
  return lowest ? std::optional<fs::path>(with_rank(path, std::to_string(*lowest))) : std::nullopt;
}

TableShare::TableShare(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster)
    : cluster_(cluster),
      is_own_file_(cluster.size() > 1 && is_path_per_rank(path)),
      file_(together(cluster, [&] { return open_file(path, options, cluster); })),
      own_(file_) {
  cluster.together([&] { select({}, {}); });
}

TableShare TableShare::choose(std::string_view range, const std::vector<std::string>& conditions) const {
  TableShare chosen = *this;
  cluster_.together([&] { chosen.select(range, conditions); });
  return chosen;
}

void TableShare::select(std::string_view range, const std::vector<std::string>& conditions) {
  const Table in_range = is_own_file_ && file_.rows() == 0 ? file_ : choose_rows(file_, range);
  const auto [begin, end] = equal_share(in_range.rows(), cluster_.rank(), cluster_.size());
  own_ = rows_where(is_own_file_ ? in_range : in_range.slice(begin, end), conditions, cluster_);
  starts_ = starts_of(cluster_, own_.rows());
  all_ = cluster_.size() == 1 ? own_ : in_range;
  if (cluster_.size() == 1 || (!is_own_file_ && conditions.empty())) return;

  all_.reset();
  const Index offset = is_own_file_ ? starts_of(cluster_, file_.rows())[cluster_.rank()] : 0;
  std::vector<Run> runs;
  for (Index row = 0; row < own_.rows(); ++row) {
    if (row > 0 && own_.file_row(row) == own_.file_row(row - 1) + 1) continue;
    runs.push_back({first_own_row() + row, offset + own_.file_row(row)});
  }
  runs_ = std::make_shared<const std::vector<Run>>(gather_lists(cluster_, runs));
}

Index TableShare::file_row(Index row) const {
  if (all_) return all_->file_row(row);
  const Run& run = *std::prev(std::ranges::upper_bound(*runs_, row, {}, &Run::row));
  return run.file_row + row - run.row;
}

Table TableShare::whole_column(Index col) const {
  if (all_) return all_->select_columns({col});
  return together(cluster_, [&] {
    std::vector<std::string> cells(own_.rows());
    for (Index row = 0; row < own_.rows(); ++row) cells[row] = own_.text(row, col);
    return Table(gather_lists(cluster_, cells));
  });
}

}  // namespace tandem
