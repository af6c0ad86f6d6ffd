#include <fmt/core.h>

#include <chrono>

#include "commands/commands.h"
#include "input/search_data.h"
#include "options/search_arguments.h"
#include "output/distribution_page.h"
#include "output/progress_bar.h"
#include "output/recording.h"
#include "process/signals.h"
#include "tandem/core/internal/output_target.h"
#include "tandem/model/internal/places.h"

namespace tandem::cli {
namespace {

class NeighborsCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    job_.declare(parser);
    declare_compute(parser, compute_, "the data's own");
    recording_.declare(parser);
    console_.declare(parser);
    parser.examples(
        "  tandem neighbors points.npy -k 20 -o graph.npz\n"
        "  tandem neighbors catalog.csv new.csv -k 1 --columns u,g,r,i,z --keep id\n"
        "  tandem neighbors stars.csv new.csv --columns ra,dec --metric haversine --radius 0.0003\n"
        "  tandem neighbors huge.npy --memory-limit 512M --save-index huge.index");
  }

  bool is_shared() const override { return true; }

  void run() override {
    compute_.cluster = ranks();
    const auto start = std::chrono::steady_clock::now();
    const bool searches = job_.searches();
    job_.check_usage();
    if (job_.output.empty()) job_.output = "-";
    if (searches) console_.check_table_output(job_.output, {job_.reference_path, job_.query_path, job_.index_path});
    recording_.start("Neighbours in " + short_name(job_.reference_path), {job_.output, job_.index_path}, job_.inputs());

    const SearchData open = job_.open(job_.read(console_), compute_, searches, console_);
    const NeighborIndex& index = open.saved.index;
    defer_interrupts();
    if (!job_.index_path.empty()) in_radians(open.saved).save(job_.index_path);

    Report report;
    report.add("rows", index.rows());
    if (searches) report.add("queries", ranks().sum(search(open)));
    report.add("features", column_names(open.saved.features));
    if (searches && job_.k) report.add("k", *job_.k);
    if (job_.radius) report.add("radius", *job_.radius);
    add_plan(report, index, job_.k.value_or(1));
    report.add("dtype", to_string(index.dtype()));
    add_placement(report, index.device());
    report.add("seconds", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    console_.print_beside_table(report);
    recording_.finish(report);
  }

 private:
  // Returns the number of queries.
  Index search(const SearchData& open) {
    const std::unique_ptr<RowSource> queries = open.query_rows();
    ProgressBar bar(console_.wants_bar(job_.output));
    const SearchOptions options = job_.options(bar.callback());
    job_.k ? find_nearest(open, *queries, *job_.k, options) : find_within(open, *queries, options);
    return queries->rows();
  }

  void find_nearest(const SearchData& open, const RowSource& queries, Index k, const SearchOptions& options) {
    Page* const page = recording_.page();
    NeighborWriter writer(job_.output, open.reference, open.queries, queries.rows(), k, {});
    Spread spread;
    FarthestWatcher watcher(writer, spread);
    open.saved.index.search(queries, k, page != nullptr ? static_cast<RowSink&>(watcher) : writer, options);
    writer.commit();
    if (page == nullptr) return;
    add_spread(
        *page,
        k == 1 ? "The distance to the nearest row" : fmt::format("The distance to the farthest of {} neighbours", k),
        "distance", spread, open.queries, open.query_features);
  }

  // A pipe has no limit.
  std::size_t room_for_output() const {
    const std::filesystem::path own = own_copy(job_.output);
    if (own.empty() || own == "-" || output_target(own).is_stream()) return SIZE_MAX;
    std::error_code unknown;  // Which gives the greatest size.
    return std::filesystem::space(output_target(own).path.parent_path(), unknown).free;
  }

  void find_within(const SearchData& open, const RowSource& queries, const SearchOptions& options) {
    const NeighborIndex& index = open.saved.index;
    const double radius = job_.radius.value_or(0);
    if (!job_.counts_only)
      index.require_room_within(queries, radius, room_for_output(), "room on the output's disk", options);
    const std::vector<Index> counts = index.count_within(queries, radius, options);
    if (Page* page = recording_.page()) {
      Spread spread(/*are_low_values_unusual=*/true);
      for (const Index count : counts) spread.add(static_cast<double>(count));
      add_spread(*page, fmt::format("The rows within {}", radius), "neighbours", spread, open.queries,
                 open.query_features);
    }
    if (job_.counts_only) {
      write_row_values(job_.output, open.queries, "query", "count", Matrix(queries.rows(), 1, counts));
      return;
    }
    NeighborWriter writer(job_.output, open.reference, open.queries, queries.rows(), std::nullopt, counts);
    if (counts.empty()) writer.write_lists(0, {{0}, {Matrix(0, 1, Dtype::int64), Matrix(0, 1, index.dtype())}});
    index.within(
        queries, radius, counts, [&](Index first, const NeighborLists& lists) { writer.write_lists(first, lists); },
        options);
    writer.commit();
  }

  SearchJob job_;
  ComputeOptions compute_;
  Recording recording_;
  Console console_;
};

}  // namespace

std::unique_ptr<Command> neighbors_command() { return std::make_unique<NeighborsCommand>(); }

}  // namespace tandem::cli
