#include <fmt/core.h>

#include "commands.h"
#include "input.h"
#include "options/cluster_arguments.h"
#include "output/cluster_results.h"
#include "output/progress_bar.h"
#include "output/summaries.h"
#include "process/signals.h"
#include "tandem/io/internal/choose.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem::cli {
namespace {

// The rows that are clustered, with their features and their weights. A missing weight drops a row too.
struct ClusterRows : SearchRows {
  ClusterRows(const TableShare& whole, const ClusterColumns& columns, Missing missing, const Cluster& ranks)
      : SearchRows(whole, with_weights(whole.own(), columns), missing, ranks) {
    if (!columns.weights) return;
    weights = features.select_columns({features.cols() - 1});
    features = features.select_columns(find_columns(features, {":-1"}));
  }

  static Table with_weights(const Table& table, const ClusterColumns& columns) {
    std::vector<Index> used = columns.features.file_columns();
    if (columns.weights) used.push_back(columns.weights->file_columns()[0]);
    return columns.weights ? table.select_columns(used) : columns.features;
  }

  std::optional<Table> weights;
};

class ClusterCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    runs_on_all_ranks = true;
    job_.declare(parser);
    declare_compute(parser, compute, "the data's own");
    declare_reports(parser, reports);
    parser.list_first({"--columns", "--ignore", "--keep", "--metric", "--box", "--device", "--report"});
    parser.examples(
        "  tandem cluster customers.csv --scale standard --min-size 50 --keep id --report clusters.html\n"
        "  tandem cluster pickups.parquet --radius 100m --min-samples 20 -o spots.csv\n"
        "  tandem cluster particles.npy --box 1000 --radius 0.2 --min-samples 1 --min-size 20 -o halos.npz");
  }

  void run(Context& context) override {
    SearchArguments& search = job_.search;
    job_.check_usage(context.ranks);
    context.start_table("Clusters in " + short_name(search.reference_path), search.output, {search.reference_path},
                        job_.further_outputs());
    search.data.text.keeps_empty_rows = search.missing == Missing::drop;
    const TableShare whole = read_first_table(search.reference_path, search.data, context);
    search.data.check_text_options({whole.own()});
    const ClusterColumns columns = choose_cluster_columns(whole.own(), job_.column_options(), context.ranks);
    for (const std::string& note : columns.notes) context.console.note(note);
    if (const std::optional<std::string> note = job_.options.slow_default()) context.console.note(*note);
    const ClusterRows rows(whole, columns, search.missing, context.ranks);
    const SavedIndex saved = index_rows(whole.own(), columns, rows, context);

    defer_interrupts();
    std::optional<ProgressBar> bar(std::in_place, context.console, search.output);
    const TableClusters clusters(saved, rows.features, rows.weights, job_.options, context.ranks, bar->callback());
    write_labels(clusters, whole, rows, context.ranks);
    write_further_outputs(clusters, rows, bar->callback());
    Report report = report_on(clusters, rows, context);
    report.add_notes(closing_notes(clusters, bar->callback()));
    if (Page* page = context.page()) page->add_clusters(clusters, rows.dropped, columns.is_sky, bar->callback());
    bar.reset();
    context.finish_table(report);
  }

 private:
  SavedIndex index_rows(const Table& table, const ClusterColumns& columns, const ClusterRows& rows,
                        const Context& context) const {
    job_.options.check_rows(rows.share);
    SearchArguments search = job_.search;
    search.index = columns.index;
    search.k = std::clamp<Index>(rows.share.rows(), 1, job_.options.samples());
    SavedIndex saved = build_index(search, table, rows.features, rows.features, compute, context);
    if (!search.data.given.has("--scale")) warn_of_uneven_spreads(saved, rows.features, context.ranks);
    if (!job_.centroids_path.empty()) require_means(saved, rows.features);
    return saved;
  }

  void write_labels(const TableClusters& clusters, const TableShare& whole, const ClusterRows& clustered,
                    const Cluster& ranks) const {
    const Index count = whole.own().rows();
    const Memberships all = clustered.dropped == 0
                                ? clusters.memberships()
                                : with_dropped_as_noise(clusters.memberships(), clustered.own_positions, count);
    std::vector<RowValues> values = {{"cluster", all.labels}};
    if (!job_.options.radius) values.push_back({"probability", all.probabilities});
    const std::filesystem::path& output = job_.search.output;
    write_row_values(output, result_rows(whole, job_.search.data.choice.keep, output), "row", values, ranks);
  }

  void write_further_outputs(const TableClusters& clusters, const ClusterRows& clustered,
                             const ProgressCallback& progress) const {
    if (job_.options.radius) return;
    const ResultRows rows = result_rows(clustered.share, job_.search.data.choice.keep);
    if (!job_.save_path.empty()) clusters.to_save(clustered.dropped).save(job_.save_path);
    if (!job_.tree_path.empty()) write_tree(job_.tree_path, clusters, rows);
    if (!job_.centroids_path.empty()) write_centroids(job_.centroids_path, clusters);
    if (!job_.medoids_path.empty()) write_medoids(job_.medoids_path, clusters, rows, progress);
  }

  Report report_on(const TableClusters& clusters, const ClusterRows& rows, const Context& context) const {
    const TableClusterOptions& options = job_.options;
    const NeighborIndex& index = clusters.saved().index;
    Report report;
    report.add("rows", rows.share.rows() + rows.dropped);
    if (rows.dropped > 0) report.add("dropped_rows", rows.dropped);
    report.add("features", column_names(column_keys(rows.features)));
    if (options.radius) {
      report.add("method", options.samples() == 1 && !rows.weights ? "friends-of-friends" : "dbscan");
      report.add("radius", options.radius->value);
      report.add("min_samples", options.samples());
      if (options.min_size) report.add("min_size", *options.min_size);
      if (rows.weights) report.add("weights", column_names(column_keys(*rows.weights))[0]);
    } else {
      add_hdbscan_options(report, clusters.hdbscan().options(), options.epsilon.value);
    }
    add_unit(report, options.unit(), index.options());
    add_cluster_sizes(report, clusters.summary(), rows.dropped);
    report.add("scale", to_string(job_.search.scale));
    add_plan(report, clusters.saved(), 1, context.ranks);
    report.add("dtype", to_string(index.dtype()));
    add_placement(report, last_device(index), context.ranks);
    report.add("seconds", context.seconds());
    return report;
  }

  static Report::List closing_notes(const TableClusters& clusters, const ProgressCallback& progress) {
    const ClusterSummary& summary = clusters.summary();
    if (const std::optional<std::string> advice = clusters.advice(progress)) return {*advice};
    if (summary.count == std::ssize(summary.largest)) return {};
    return {
        fmt::format("The sizes are those of the {} largest of {} clusters.", summary.largest.size(), summary.count)};
  }

  ClusterArguments job_;
};

}  // namespace

std::unique_ptr<Command> cluster_command() { return std::make_unique<ClusterCommand>(); }

}  // namespace tandem::cli
