#include "tandem/io/internal/share.h"

#include "core/fail.h"
#include "core/mapped_file.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/table.h"
#include "tandem/core/internal/warning.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/result.h"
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
  for (const auto& [first, count] : all_gather(cluster, std::pair(own_base, table.cols()))) {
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
  if (const Index rows = broadcast(cluster, table.rows()); !is_own && rows != table.rows()) {
    fail<DataError>("{} has {} rows here, but {} on rank 0", table.source(), table.rows(), rows);
  }
  return table;
}

// Every rank's cells of one column, each of the kind that its own rank found.
class GatheredColumn final : public TableStorage {
 public:
  GatheredColumn(const Table& own, const Cluster& cluster) {
    CellReader reader(own, /*is_exact=*/true);
    for (Index row = 0; row < own.rows(); ++row) {
      cells_.emplace_back(reader.read(row)[0]).text = {};
      texts_.push_back(own.text(row, 0));
    }
    cells_ = all_gather_lists(cluster, cells_);
    texts_ = all_gather_lists(cluster, texts_);
    // The ranks' own files may disagree, and then the cells decide.
    const auto types = all_gather(cluster, storage_of(own).declared_type(own.file_columns()[0]));
    if (std::ranges::count(types, types[0]) == cluster.size()) declared_ = types[0];
    if (!is_true_anywhere(cluster, storage_of(own).stored_dtype(own.file_columns()[0]) != Dtype::float32))
      dtype = Dtype::float32;
    source = own.source();
    format = own.format();
    names = own.names();
    units = column_units(own);
    rows = std::ssize(cells_);
    cols = 1;
  }

  void read_cells(Index row, CellRow& out) const override { (out.cells[0] = cells_[row]).text = texts_[row]; }
  std::string read_text(Index row, Index /*col*/) const override { return texts_[row]; }
  std::optional<ColumnType> declared_type(Index /*col*/) const override { return declared_; }

 private:
  std::vector<Cell> cells_;
  std::vector<std::string> texts_;
  std::optional<ColumnType> declared_;
};

// The first rank writes its own rows as they come. The other ranks keep theirs until commit(), and send them in order.
class GatheringWriter final : public ResultWriter {
 public:
  GatheringWriter(std::unique_ptr<ResultWriter> file, Cluster cluster)
      : file_(std::move(file)), cluster_(std::move(cluster)) {}

  void write(Index /*first_row*/, std::span<const Matrix> parts) override {
    if (empty_parts_.empty()) {
      for (const Matrix& part : parts) empty_parts_.push_back(part.create(0));
    }
    if (file_) return append(parts);
    std::ranges::transform(parts, std::back_inserter(waiting_.emplace_back()), set_aside);
  }

  void commit() override {
    cluster_.together([&] {
      if (empty_parts_.empty()) fail<ShapeError>("ResultWriter::commit: every rank must write, if only no rows");
      const std::vector<std::size_t> blocks = all_gather(cluster_, waiting_.size());
      for (int rank = 1; rank < cluster_.size(); ++rank) {
        for (std::size_t block = 0; block < blocks[rank]; ++block) {
          send_to_first(rank == cluster_.rank() ? std::move(waiting_[block]) : empty_parts_);
        }
      }
      if (file_) file_->commit();
    });
  }

 private:
  // A large result waits in a scratch file.
  static Matrix set_aside(const Matrix& part) {
    if (part.bytes() < 1 << 20) return part.clone();
    const std::shared_ptr<void> memory = map_scratch_file({}, part.bytes());
    Matrix copy = Matrix::borrow(memory.get(), part.rows(), part.cols(), part.dtype(), memory);
    copy.copy_from(part);
    return copy;
  }

  void append(std::span<const Matrix> parts) {
    file_->write(written_, parts);
    written_ += parts[0].rows();
  }

  void send_to_first(std::vector<Matrix> parts) {
    std::vector<Index> counts(cluster_.size());
    counts[0] = parts[0].rows();
    const Route route(cluster_, counts);
    for (Matrix& part : parts) part = route.send(part);
    if (file_) append(parts);
  }

  std::unique_ptr<ResultWriter> file_;  // Null on all but the first rank.
  Cluster cluster_;
  Index written_ = 0;
  std::vector<Matrix> empty_parts_;  // A matrix without rows for each part.
  std::vector<std::vector<Matrix>> waiting_;
};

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
  all_ = !is_own_file_ && conditions.empty() ? std::optional(in_range) : std::nullopt;
  number_rows();
}

TableShare TableShare::keep(std::vector<Index> own_rows) const {
  TableShare kept = *this;
  cluster_.together([&] {
    if (cluster_.sum(own_.rows() - std::ssize(own_rows)) == 0) return;
    kept.own_ = own_.select_rows(std::move(own_rows));
    kept.all_.reset();
    kept.number_rows();
  });
  return kept;
}

void TableShare::number_rows() {
  starts_ = rank_offsets(cluster_, own_.rows());
  if (cluster_.size() == 1) all_ = own_;
  if (all_) return;
  const Index offset = is_own_file_ ? rank_offsets(cluster_, file_.rows())[cluster_.rank()] : 0;
  std::vector<Run> runs;
  for (Index row = 0; row < own_.rows(); ++row) {
    if (row > 0 && own_.file_row(row) == own_.file_row(row - 1) + 1) continue;
    runs.push_back({first_own_row() + row, offset + own_.file_row(row)});
  }
  runs_ = std::make_shared<const std::vector<Run>>(all_gather_lists(cluster_, runs));
}

Index TableShare::file_row(Index row) const {
  if (all_) return all_->file_row(row);
  const Run& run = *std::prev(std::ranges::upper_bound(*runs_, row, {}, &Run::row));
  return run.file_row + row - run.row;
}

Table TableShare::whole_column(const std::function<Table(const Table&)>& column_of) const {
  if (all_) return column_of(*all_);
  return together(cluster_, [&] { return Table(std::make_shared<const GatheredColumn>(column_of(own_), cluster_)); });
}

Table TableShare::whole_column(Index col) const {
  return whole_column([col](const Table& rows) { return rows.select_columns({col}); });
}

std::unique_ptr<ResultWriter> create_shared_result(const std::filesystem::path& path, std::optional<Index> rows,
                                                   std::vector<ResultPart> parts, const Cluster& cluster) {
  if (const std::optional<std::filesystem::path> stale = file_past_ranks(path, cluster); stale && cluster.is_first()) {
    warn({Warning::Kind::data,
          fmt::format("{} is no part of this result: it is left from a job with more ranks; remove it",
                      stale->string())});
  }
  if (cluster.size() == 1) return create_result(path_for_rank(path, cluster), rows, std::move(parts));
  return together(cluster, [&]() -> std::unique_ptr<ResultWriter> {
    if (is_path_per_rank(path)) return create_own_result(path_for_rank(path, cluster), rows, std::move(parts), cluster);
    if (rows) rows = cluster.sum(*rows);
    return std::make_unique<GatheringWriter>(cluster.is_first() ? create_result(path, rows, std::move(parts)) : nullptr,
                                             cluster);
  });
}

}  // namespace tandem
