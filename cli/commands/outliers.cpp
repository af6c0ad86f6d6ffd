#include <fmt/core.h>

#include "commands.h"
#include "input.h"
#include "output/progress_bar.h"
#include "output/summaries.h"
#include "process/signals.h"
#include "tandem/io/internal/choose.h"
#include "tandem/neighbors/estimates.h"

namespace tandem::cli {
namespace {

class OutliersCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    runs_on_all_ranks = true;
    parser.argument("DATA", "The rows to score (FILE[:VARIABLE], or - for standard input)", path_);
    parser.option("-k N", "The neighbours to compare each row with (default: 20)", k_);
    parser.option("-o,--output FILE", "The result: .csv, .npy or .npz (default: CSV on standard output)", output_);
    parser.option("--scale NAME", "Scale features: none (the default), standard or image", scale_, parse_scale);
    declare_index(parser, index_options_);
    data_.declare(parser);
    declare_compute(parser, compute, "the data's own");
    declare_reports(parser, reports);
    parser.list_first({"--columns", "--ignore", "--keep", "--device", "--report"});
    parser.examples(
        "  tandem outliers sensors.csv --scale standard --keep time | sort -t, -k2 -gr | head\n"
        "  tandem outliers points.npy -k 50 -o factors.npz");
  }

  void run(Context& context) override {
    if (k_ < 1) throw OptionError("-k must be at least 1");
    context.console.check_table_output(output_, {path_});
    context.start("Outliers in " + short_name(path_), {output_}, {path_});
    const TableShare share = read_first_table(path_, data_, context);
    const Table& table = share.own();
    data_.check_text_options({table});
    if (k_ >= share.rows()) {
      throw ShapeError(fmt::format("-k is {}, but {} has only {} other rows", k_, table.source(),
                                   std::max<Index>(share.rows() - 1, 0)));
    }
    const Table features = choose_features(table, data_.choice);
    const NeighborIndex index =
        index_with_progress(table, features, data_, scale_, index_options_, compute, features, k_, context).index;
    defer_interrupts();
    const Matrix factors = find_outlier_factors(index, k_, ProgressBar(context.console, output_).callback()).factors;
    const ResultRows rows = own_result_rows(share, data_.choice.keep, output_);
    write_row_values(output_, rows, "row", "outlier_factor", factors, context.ranks);
    if (Page* page = context.page()) {
      Distribution distribution;
      for (const double factor : factors.to_vector<double>()) distribution.add(factor);
      add_distribution_section(*page, "Outlier factors", "outlier factor", distribution, rows, features);
    }

    Report report;
    report.add("rows", share.rows());
    report.add("features", column_names(column_keys(features)));
    report.add("k", k_);
    add_plan(report, index, k_, context.ranks);
    report.add("dtype", to_string(index.dtype()));
    add_placement(report, index.device(), context.ranks);
    context.console.print_beside_table(report);
    context.finish(report);
  }

 private:
  std::filesystem::path path_;
  std::filesystem::path output_ = "-";
  Index k_ = 20;
  IndexOptions index_options_;
  Scale scale_ = Scale::none;
  DataOptions data_;
};

}  // namespace

std::unique_ptr<Command> outliers_command() { return std::make_unique<OutliersCommand>(); }

}  // namespace tandem::cli
