#include <fmt/core.h>

#include "commands/commands.h"
#include "options/search_arguments.h"
#include "output/distribution_page.h"
#include "output/neighbor_writer.h"
#include "output/progress_bar.h"
#include "output/recording.h"
#include "process/signals.h"
#include "tandem/io/internal/choose.h"
#include "tandem/neighbors/estimates.h"

namespace tandem::cli {
namespace {

class OutliersCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("DATA", "The rows to score (FILE[:VARIABLE], or - for standard input)", path_);
    parser.option("-k", "N", "The neighbours to compare each row with (default: 20)", k_);
    parser.option("-o,--output", "FILE", ".csv, .npy or .npz (default: CSV on standard output)", output_);
    parser.option("--scale", "NAME", "none (the default), standard or image", scale_, parse_scale);
    declare_index(parser, index_options_);
    data_.declare(parser);
    declare_compute(parser, compute_, "the data's own");
    recording_.declare(parser);
    console_.declare(parser);
    parser.examples(
        "  tandem outliers sensors.csv --scale standard --keep time | sort -t, -k2 -gr | head\n"
        "  tandem outliers points.npy -k 50 -o factors.npz");
  }

  bool is_shared() const override { return true; }

  void run() override {
    compute_.cluster = ranks();
    if (k_ < 1) throw OptionError("-k must be at least 1");
    console_.check_table_output(output_, {path_});
    recording_.start("Outliers in " + short_name(path_), {output_}, {path_});
    const TableShare share = data_.read(path_, console_);
    const Table& table = share.own();
    data_.check_text_options({table});
    if (k_ >= share.rows()) {
      throw ShapeError(fmt::format("-k is {}, but {} has only {} other rows", k_, table.source(),
                                   std::max<Index>(share.rows() - 1, 0)));
    }
    const Table features = choose_features(table, data_.choice);
    const NeighborIndex index =
        index_of(table, features, data_, scale_, index_options_, compute_, features, k_, console_).index;
    {
      defer_interrupts();
      ProgressBar bar(console_.wants_bar(output_));
      const Matrix factors = find_outlier_factors(index, k_, bar.callback()).factors;
      const ResultRows side = own_result_rows(share, data_.choice.keep, output_);
      write_row_values(output_, side, "row", "outlier_factor", factors);
      if (Page* page = recording_.page()) {
        Spread spread;
        for (const double factor : factors.to_vector<double>()) spread.add(factor);
        add_spread(*page, "Outlier factors", "outlier factor", spread, side, features);
      }
    }

    Report report;
    report.add("rows", share.rows());
    report.add("features", column_names(column_keys(features)));
    report.add("k", k_);
    add_plan(report, index, k_);
    report.add("dtype", to_string(index.dtype()));
    add_placement(report, index.device());
    console_.print_beside_table(report);
    recording_.finish(report);
  }

 private:
  std::filesystem::path path_;
  std::filesystem::path output_ = "-";
  Index k_ = 20;
  IndexOptions index_options_;
  Scale scale_ = Scale::none;
  DataOptions data_;
  ComputeOptions compute_;
  Recording recording_;
  Console console_;
};

}  // namespace

std::unique_ptr<Command> outliers_command() { return std::make_unique<OutliersCommand>(); }

}  // namespace tandem::cli
