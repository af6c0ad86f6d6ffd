#include <fmt/core.h>

#include <chrono>

#include "commands.h"
#include "input/search_data.h"
#include "output/distribution_page.h"
#include "output/neighbor_writer.h"
#include "output/progress_bar.h"
#include "output/summaries.h"
#include "process/ranks.h"
#include "process/signals.h"
#include "tandem/core/internal/output_target.h"
#include "tandem/model/internal/angle_units.h"

namespace tandem::cli {
namespace {

// Passes neighbours on to `next`, and adds the distance of each query's last neighbour to `distribution`.
class FarthestDistances final : public RowSink {
 public:
  FarthestDistances(RowSink& next, Spread& distribution) : next_(next), distribution_(distribution) {}

  void write(Index first_query, std::span<const Matrix> found) override {
    const std::vector<double> distances = found[1].to_vector<double>();
    for (Index query = 1; query <= found[1].rows(); ++query) distribution_.add(distances[query * found[1].cols() - 1]);
    next_.write(first_query, found);
  }

 private:
  RowSink& next_;
  Spread& distribution_;
};

// The free bytes on the disk that `output` is written to. A pipe has no limit.
std::size_t room_for(const std::filesystem::path& output) {
  if (output.empty() || output == "-" || output_target(output).is_stream()) return SIZE_MAX;
  std::error_code unknown;  // On an error, space() gives the greatest size.
  return std::filesystem::space(output_target(output).path.parent_path(), unknown).free;
}

class NeighborsCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    arguments_.declare(parser);
    declare_compute(parser, compute_, "the data's own");
    declare_reports(parser, reports);
    parser.list_first({"--metric", "--columns", "--ignore", "--keep", "--device", "--report"});
    parser.examples(
        "  tandem neighbors points.npy -k 20 -o graph.npz\n"
        "  tandem neighbors catalog.csv new.csv -k 1 --columns u,g,r,i,z --keep id\n"
        "  tandem neighbors stars.csv new.csv --columns ra,dec --metric haversine --radius 0.0003\n"
        "  tandem neighbors huge.npy --memory-limit 512M --save-index huge.index");
  }

  bool runs_on_all_ranks() const override { return true; }

  void run(const Context& context) override {
    compute_.cluster = context.ranks;
    const auto start = std::chrono::steady_clock::now();
    const bool searches = arguments_.searches();
    arguments_.check_usage(context.ranks);
    if (searches && arguments_.output.empty()) arguments_.output = "-";
    if (searches)
      context.console.check_table_output(arguments_.output,
                                         {arguments_.reference_path, arguments_.query_path, arguments_.index_path});
    context.recording.start("Neighbours in " + short_name(arguments_.reference_path),
                            {arguments_.output, arguments_.index_path}, arguments_.inputs());

    const SearchData data = prepare_search(arguments_, read_search_tables(arguments_, context), compute_, context);
    const NeighborIndex& index = data.saved.index;
    defer_interrupts();
    if (!arguments_.index_path.empty()) in_radians(data.saved).save(arguments_.index_path);

    Report report;
    report.add("rows", index.rows());
    if (searches) report.add("queries", context.ranks.sum(search(data, context)));
    report.add("features", column_names(data.saved.features));
    if (searches && arguments_.k) report.add("k", *arguments_.k);
    if (arguments_.radius) report.add("radius", *arguments_.radius);
    add_plan(report, index, arguments_.k.value_or(1), context.ranks);
    report.add("dtype", to_string(index.dtype()));
    add_placement(report, index.device(), context.ranks);
    report.add("seconds", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    context.console.print_beside_table(report);
    context.recording.finish(report);
  }

 private:
  // Searches and writes the result. Returns the number of this rank's queries.
  Index search(const SearchData& data, const Context& context) {
    const std::unique_ptr<RowSource> queries = data.query_rows();
    ProgressBar bar(context.console, arguments_.output);
    const SearchOptions options = arguments_.options(bar.callback());
    arguments_.k ? find_nearest(data, *queries, *arguments_.k, options, context)
                 : find_within(data, *queries, options, context);
    return queries->rows();
  }

  void find_nearest(const SearchData& data, const RowSource& queries, Index k, const SearchOptions& options,
                    const Context& context) {
    Page* const page = context.recording.page();
    NeighborWriter writer(arguments_.output, data.reference, data.queries, queries.rows(), k, {}, context.ranks);
    Spread distribution;
    FarthestDistances farthest(writer, distribution);
    data.saved.index.search(queries, k, page != nullptr ? static_cast<RowSink&>(farthest) : writer, options);
    writer.commit();
    if (page == nullptr) return;
    add_distribution_section(
        *page,
        k == 1 ? "The distance to the nearest row" : fmt::format("The distance to the farthest of {} neighbours", k),
        "distance", distribution, data.queries, data.query_features);
  }

  void find_within(const SearchData& data, const RowSource& queries, const SearchOptions& options,
                   const Context& context) {
    const NeighborIndex& index = data.saved.index;
    const double radius = arguments_.radius.value_or(0);
    if (!arguments_.counts_only)
      index.require_room_within(queries, radius, room_for(path_to_write(arguments_.output, context.ranks)),
                                "room on the output's disk", options);
    const std::vector<Index> counts = index.count_within(queries, radius, options);
    if (Page* page = context.recording.page()) {
      Spread distribution(/*are_low_values_unusual=*/true);
      for (const Index count : counts) distribution.add(static_cast<double>(count));
      add_distribution_section(*page, fmt::format("The rows within {}", radius), "neighbours", distribution,
                               data.queries, data.query_features);
    }
    if (arguments_.counts_only) {
      write_row_values(arguments_.output, data.queries, "query", "count", Matrix(queries.rows(), 1, counts),
                       context.ranks);
      return;
    }
    NeighborWriter writer(arguments_.output, data.reference, data.queries, queries.rows(), std::nullopt, counts,
                          context.ranks);
    if (counts.empty()) writer.write_lists(0, {{0}, {Matrix(0, 1, Dtype::int64), Matrix(0, 1, index.dtype())}});
    index.within(
        queries, radius, counts, [&](Index first, const NeighborLists& lists) { writer.write_lists(first, lists); },
        options);
    writer.commit();
  }

  SearchArguments arguments_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> neighbors_command() { return std::make_unique<NeighborsCommand>(); }

}  // namespace tandem::cli
