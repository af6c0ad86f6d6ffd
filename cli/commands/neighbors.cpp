#include <fmt/core.h>

#include <cmath>

#include "commands.h"
#include "input.h"
#include "output/progress_bar.h"
#include "output/summaries.h"
#include "process/signals.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/saved_index.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem::cli {
namespace {

// Writes neighbours by their rows in the reference file. A table has a line for each neighbour, and so do the arrays of a
// search by radius; the arrays of a search for k have a row for each query. A query with no neighbour gets one line,
// with row -1.
class NeighborWriter {
 public:
  // Give `k` for a search for the k nearest. For a search by radius, give the `counts` of neighbours of each query.
  NeighborWriter(const std::filesystem::path& path, ResultRows reference, ResultRows queries, Index query_count,
                 std::optional<Index> k, const std::vector<Index>& counts, const Cluster& ranks)
      : reference_(std::move(reference)), queries_(std::move(queries)) {
    const bool is_table = !holds_arrays(result_format(path));
    has_lines_ = is_table || !k;
    std::vector<ResultPart> parts = {
        {"query"}, {"rank"}, {is_table ? "row" : "indices"}, {is_table ? "distance" : "distances"}};
    if (!has_lines_) {
      const std::vector<std::string> headings(*k);  // With headings, even one column is a matrix.
      parts = {{"indices", headings}, {"distances", headings}};
    }
    kept_of_query_ = queries_.add_kept_parts(parts, "query_");
    if (is_table) kept_of_row_ = reference_.add_kept_parts(parts, "row_");

    Index rows = query_count;
    for (const Index count : counts) rows += std::max<Index>(count - 1, 0);
    writer_ = create_shared_result(path, is_table && k ? std::nullopt : std::optional(rows), std::move(parts), ranks);
  }

  void write(Index first_query, std::span<const Matrix> found) {
    const Index k = found[0].cols();
    const Index step = std::max<Index>(1, most_lines / k);
    for (Index begin = 0; begin == 0 || begin < found[0].rows(); begin += step) {
      const Index end = std::min(begin + step, found[0].rows());
      const Matrix indices = found[0].slice(begin, end);
      const Matrix distances = found[1].slice(begin, end);
      if (!has_lines_) {
        write_rows(first_query + begin, indices, distances);
        continue;
      }
      NeighborLists lists{{}, {indices.reshape(indices.size(), 1), distances.reshape(indices.size(), 1)}};
      for (Index query = 0; query <= end - begin; ++query) lists.starts.push_back(query * k);
      write_lists(first_query + begin, lists);
    }
  }

  void write_lists(Index first_query, const NeighborLists& lists) {
    struct Line {
      Index query, rank, place;  // The place in the lists is -1 if there is no neighbour.
    };
    const std::span<const Index> rows = lists.found.indices.values<Index>();
    std::vector<Line> lines;
    const auto flush = [&] {
      const auto column = [&](const auto& value) {
        return index_column(std::ssize(lines), [&](Index i) { return value(lines[i]); });
      };
      const Matrix found_rows = column([&](const Line& line) { return line.place < 0 ? -1 : rows[line.place]; });
      const Matrix distances(std::ssize(lines), 1, lists.found.distances.dtype());
      const auto copy_distances = [&]<class T>(std::span<T> to) {
        const std::span<const T> from = lists.found.distances.values<T>();
        std::ranges::transform(lines, to.begin(), [&](const Line& line) {
          return line.place < 0 ? static_cast<T>(HUGE_VAL) : from[line.place];
        });
      };
      distances.dtype() == Dtype::float32 ? copy_distances(distances.values<float>())
                                          : copy_distances(distances.values<double>());
      put({column([&](const Line& line) { return queries_.own_file_row(line.query); }),
           column([](const Line& line) { return line.rank; }), file_rows(found_rows), distances},
          queries_.kept_rows(std::ssize(lines), [&](Index i) { return lines[i].query; }), found_rows);
      lines.clear();
    };

    for (Index query = 0; query + 1 < std::ssize(lists.starts); ++query) {
      const Index start = lists.starts[query];
      Index place = start;
      for (; place < lists.starts[query + 1] && rows[place] >= 0; ++place) {
        lines.push_back({first_query + query, place - start, place});
      }
      if (place == start) lines.push_back({first_query + query, 0, -1});
      if (std::ssize(lines) >= most_lines) flush();
    }
    if (!lines.empty() || written_ == 0) flush();
  }

  void commit() { writer_->commit(); }

 private:
  static constexpr Index most_lines = 1 << 20;  // Written at once, which bounds the memory for the added columns.

  void write_rows(Index first_query, const Matrix& indices, const Matrix& distances) {
    put({file_rows(indices).reshape(indices.rows(), indices.cols()), distances},
        queries_.kept_rows(indices.rows(), [&](Index i) { return first_query + i; }), {});
  }

  Matrix file_rows(const Matrix& rows) const {
    const std::span<const Index> values = rows.values<Index>();
    return index_column(rows.size(), [&](Index i) { return values[i] < 0 ? -1 : reference_.file_row(values[i]); });
  }

  void put(std::vector<Matrix> parts, const Matrix& queries, const Matrix& rows) {
    const ProfilePhase phase("write_result");
    parts.insert(parts.end(), kept_of_query_, queries);
    parts.insert(parts.end(), kept_of_row_, rows);
    writer_->write(written_, parts);
    written_ += parts[0].rows();
  }

  ResultRows reference_;
  ResultRows queries_;
  bool has_lines_;  // Whether the result has a line for each neighbour, rather than a row for each query.
  Index kept_of_query_ = 0;
  Index kept_of_row_ = 0;
  Index written_ = 0;
  std::unique_ptr<ResultWriter> writer_;
};

// Writes the neighbours of the searched queries from `first` on, with row -1 for the dropped queries around them.
void write_padded(NeighborWriter& writer, const PaddedQueries& queries, Index first, std::span<const Matrix> found) {
  const Index last = first + found[0].rows();
  const Index begin = first == 0 ? 0 : queries.searched[first];
  const Index end = last == std::ssize(queries.searched) ? queries.count : queries.searched[last];
  const std::array padded = {found[0].create(end - begin), found[1].create(end - begin)};
  std::ranges::fill(padded[0].values<Index>(), -1);
  fill(padded[1], HUGE_VAL);
  for (Index run = first, next = first; run < last; run = next) {
    while (next < last && queries.searched[next] - queries.searched[run] == next - run) ++next;
    for (std::size_t i = 0; i < padded.size(); ++i)
      padded[i].copy_from(found[i].slice(run - first, next - first), {.at = queries.searched[run] - begin});
  }
  writer.write(begin, padded);
}

class NeighborsCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    runs_on_all_ranks = true;
    job_.declare(parser);
    declare_compute(parser, compute, "the data's own");
    declare_reports(parser, reports);
    parser.list_first({"--metric", "--columns", "--ignore", "--keep", "--device", "--report"});
    parser.examples(
        "  tandem neighbors points.npy -k 20 -o graph.npz\n"
        "  tandem neighbors catalog.csv new.csv -k 1 --columns u,g,r,i,z --keep id\n"
        "  tandem neighbors stars.csv new.csv --columns ra,dec --metric haversine --radius 0.0003\n"
        "  tandem neighbors huge.npy --memory-limit 512M --save-index huge.index");
  }

  void run(Context& context) override {
    const bool searches = job_.searches();
    job_.check_usage(context.ranks);
    if (searches && job_.output.empty()) job_.output = "-";
    if (searches)
      context.console.check_table_output(job_.output, {job_.reference_path, job_.query_path, job_.index_path});
    context.start("Neighbours in " + short_name(job_.reference_path), {job_.output, job_.index_path}, job_.inputs());

    const SearchData data = prepare_search(job_, read_search_tables(job_, context), compute, context);
    const NeighborIndex& index = data.saved.index;
    defer_interrupts();
    require_unit_suits(job_.unit(), index.options().metric);
    if (!job_.index_path.empty()) in_radians(data.saved).save(job_.index_path);

    Report report;
    report.add("rows", index.rows());
    if (searches) report.add("queries", context.ranks.sum(search(data, context)));
    if (data.dropped_rows > 0) report.add("dropped_rows", data.dropped_rows);
    if (searches && data.dropped_queries > 0) report.add("dropped_queries", data.dropped_queries);
    report.add("features", column_names(data.saved.preprocessor.features));
    if (searches && job_.k) report.add("k", *job_.k);
    if (job_.radius) report.add("radius", job_.radius->value);
    if (job_.unit() != Unit::none) report.add("unit", to_string(job_.unit()));
    add_plan(report, data.saved, job_.k.value_or(1), context.ranks);
    report.add("dtype", to_string(index.dtype()));
    add_placement(report, last_device(index), context.ranks);
    report.add("seconds", context.seconds());
    context.finish_table(report);
  }

 private:
  // Searches and writes the result. Returns the number of this rank's queries.
  Index search(const SearchData& data, Context& context) {
    const std::unique_ptr<RowSource> queries = data.query_rows();
    ProgressBar bar(context.console, job_.output);
    const SearchOptions options = job_.options(data.saved.index, bar.callback());
    job_.k ? find_nearest(data, *queries, *job_.k, options, context) : find_within(data, *queries, options, context);
    return queries->rows();
  }

  void find_nearest(const SearchData& data, const RowSource& queries, Index k, const SearchOptions& options,
                    Context& context) {
    Page* const page = context.page();
    // In an array with a row for each query, a dropped query keeps its place.
    const ResultFormat format = result_format(job_.output);
    const PaddedQueries* const padded =
        data.padded && (format == ResultFormat::npy || format == ResultFormat::npz) ? &*data.padded : nullptr;
    NeighborWriter writer(job_.output, data.reference, padded != nullptr ? padded->rows : data.queries,
                          padded != nullptr ? padded->count : queries.rows(), k, {}, context.ranks);
    Distribution distribution;
    const UnitScale scale(job_.unit(), data.saved.index.options());
    FunctionSink sink([&](Index first_query, std::span<const Matrix> unscaled) {
      const std::array found = {unscaled[0], scale.from_index(unscaled[1])};
      padded != nullptr ? write_padded(writer, *padded, first_query, found) : writer.write(first_query, found);
      if (page == nullptr) return;
      const std::vector<double> distances = found[1].to_vector<double>();
      for (Index query = 1; query <= found[1].rows(); ++query) distribution.add(distances[query * found[1].cols() - 1]);
    });
    data.saved.index.search(queries, k, sink, options);
    writer.commit();
    if (page == nullptr) return;
    add_distribution_section(
        *page,
        k == 1 ? "The distance to the nearest row" : fmt::format("The distance to the farthest of {} neighbours", k),
        "distance", distribution, data.queries, data.query_features);
  }

  void find_within(const SearchData& data, const RowSource& queries, const SearchOptions& options, Context& context) {
    const NeighborIndex& index = data.saved.index;
    const double radius = options.radius.value_or(0);
    const UnitScale scale(job_.unit(), index.options());
    if (!job_.counts_only)
      require_room_within(index, queries, radius, room_for(job_.output, context.ranks), "room on the output's disk",
                          options);
    const std::vector<Index> counts = index.count_within(queries, radius, options);
    if (Page* page = context.page()) {
      Distribution distribution(/*are_low_values_unusual=*/true);
      for (const Index count : counts) distribution.add(static_cast<double>(count));
      add_distribution_section(
          *page, fmt::format("The rows within {}{}", job_.radius.value_or(Distance()).value, to_string(job_.unit())),
          "neighbours", distribution, data.queries, data.query_features);
    }
    if (job_.counts_only) {
      write_row_values(job_.output, data.queries, "query", {{"count", Matrix(queries.rows(), 1, counts)}},
                       context.ranks);
      return;
    }
    NeighborWriter writer(job_.output, data.reference, data.queries, queries.rows(), std::nullopt, counts,
                          context.ranks);
    if (counts.empty()) writer.write_lists(0, {{0}, {Matrix(0, 1, Dtype::int64), Matrix(0, 1, index.dtype())}});
    index.within(
        queries, radius, counts,
        [&](Index first, const NeighborLists& lists) {
          writer.write_lists(first, {lists.starts, {lists.found.indices, scale.from_index(lists.found.distances)}});
        },
        options);
    writer.commit();
  }

  SearchArguments job_;
};

}  // namespace

std::unique_ptr<Command> neighbors_command() { return std::make_unique<NeighborsCommand>(); }

}  // namespace tandem::cli
