#include "commands.h"
#include "input.h"
#include "output/progress_bar.h"
#include "output/summaries.h"
#include "process/signals.h"
#include "tandem/io/internal/choose.h"
#include "tandem/neighbors/estimates.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem::cli {
namespace {

class OutliersCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    runs_on_all_ranks = true;
    parser.argument("DATA", "The rows to score (FILE[:VARIABLE], or - for standard input)", job_.reference_path);
    parser.option("-k N", "The neighbours to compare each row with (default: 20)", job_.k);
    parser.option("-o,--output FILE",
                  "The result: .csv[.gz], .parquet, .fits, .ply, .npy or .npz (default: CSV on standard output)",
                  job_.output);
    parser.option("--scale NAME", "Scale features: none (the default), standard or image", job_.scale, parse_scale);
    parser.option("--missing NAME", "Missing values: refuse (the default), or drop the row", job_.missing,
                  parse_missing);
    declare_index(parser, job_.index);
    job_.data.declare(parser);
    declare_compute(parser, compute, "the data's own");
    declare_reports(parser, reports);
    parser.list_first({"--columns", "--ignore", "--keep", "--device", "--report"});
    parser.examples(
        "  tandem outliers sensors.csv --scale standard --keep time | sort -t, -k2 -gr | head\n"
        "  tandem outliers points.npy -k 50 -o factors.npz");
  }

  void run(Context& context) override {
    job_.check_usage(context.ranks);
    const Index k = job_.k.value_or(0);
    context.start_table("Outliers in " + short_name(job_.reference_path), job_.output, {job_.reference_path});
    const TableShare whole = read_first_table(job_.reference_path, job_.data, context);
    const Table& table = whole.own();
    job_.data.check_text_options({table});
    const SearchRows scored(whole,
                            without_identifiers(table, candidate_features(table, job_.data.choice), job_.data, context),
                            job_.missing, context.ranks);
    const TableShare& share = scored.share;
    const Table& features = scored.features;
    job_.check_k(share);
    const SavedIndex saved = build_index(job_, table, features, features, compute, context);
    const NeighborIndex& index = saved.index;
    defer_interrupts();
    const Matrix factors = find_outlier_factors(index, k, ProgressBar(context.console, job_.output).callback()).factors;
    const ResultRows rows = result_rows(share, job_.data.choice.keep, job_.output);
    write_row_values(job_.output, rows, "row", {{"outlier_factor", factors}}, context.ranks);
    if (Page* page = context.page()) {
      Distribution distribution;
      for (const double factor : factors.to_vector<double>()) distribution.add(factor);
      add_distribution_section(*page, "Outlier factors", "outlier factor", distribution, rows, features);
    }

    Report report;
    report.add("rows", share.rows());
    if (scored.dropped > 0) report.add("dropped_rows", scored.dropped);
    report.add("features", column_names(column_keys(features)));
    report.add("k", k);
    add_plan(report, saved, k, context.ranks);
    report.add("dtype", to_string(index.dtype()));
    add_placement(report, last_device(index), context.ranks);
    context.finish_table(report);
  }

 private:
  SearchArguments job_{.output = "-", .k = 20};
};

}  // namespace

std::unique_ptr<Command> outliers_command() { return std::make_unique<OutliersCommand>(); }

}  // namespace tandem::cli
