#include "commands.h"
#include "input.h"
#include "options/position_arguments.h"
#include "output/progress_bar.h"
#include "output/summaries.h"
#include "process/signals.h"
#include "tandem/model/internal/table_pairs.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem::cli {
namespace {

class PairsCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    runs_on_all_ranks = true;
    parser.argument("A", "The rows to pair (FILE[:VARIABLE], or - for standard input)", tables_.a_path);
    parser.argument("B", "The rows to pair them with (default: each other, and each pair once)", tables_.b_path,
                    /*is_required=*/false);
    parser.option("--edges EDGES", "Count the pairs in bins (low, high], as in 0.1,0.2,0.5 or 1,2,5arcsec",
                  options_.edges, parse_edges);
    parser.option("--log-edges LOW:HIGH:BINS", "Count them in bins of equal ratio, as in 1arcsec:1deg:20",
                  options_.edges, parse_log_edges);
    parser.option("--weights COLUMN[,COLUMN]", "Also sum the products of the rows' weights; one column, or A's and B's",
                  weights_, parse_column_of_each);
    parser.option("--radius R", "List the pairs within this distance, inclusive, such as 0.2 or 5arcsec",
                  options_.radius, parse_distance);
    parser.option("--radii COLUMN", "List the pairs within each row's own radius, a column of A", radii_);
    parser.option("--radii-unit UNIT",
                  "The unit of --radii, such as arcsec (default: the column's own, or else a bare radius's)",
                  options_.radius.unit, parse_unit);
    parser.option("-o,--output FILE",
                  "The result: .csv[.gz], .parquet, .fits, .ply, .npy or .npz (default: CSV on standard output)",
                  tables_.output);
    tables_.declare(parser);
    declare_compute(parser, compute, "the data's own");
    declare_reports(parser, reports);
    parser.list_first({"--columns", "--box", "--device"});
    parser.examples(
        "  tandem pairs halos.npy --box 1000 --log-edges 0.1:50:20\n"
        "  tandem pairs galaxies.fits randoms.fits --log-edges 1arcsec:1deg:15 --weights w\n"
        "  tandem pairs atoms.csv --radius 2.5 -o bonds.parquet");
  }

  void run(Context& context) override {
    check_usage();
    options_.positions = tables_.resolved(compute);
    context.start_table("Pairs in " + short_name(tables_.a_path), tables_.output, tables_.inputs());
    const std::vector<TableShare> tables = read_tables(context);
    const TablePairSummary done = [&] {
      ProgressBar bar(context.console, tables_.output);
      options_.positions.progress = bar.callback();
      defer_interrupts();
      return write_pairs(tables, options_, tables_.output, room_for(tables_.output, context.ranks));
    }();

    Report report;
    for (std::size_t i = 0; i < tables.size(); ++i) {
      add_positions(report, tables.size() == 1 ? "" : std::array{"a_", "b_"}[i], tables[i].rows(),
                    done.positions.tables[i], done.rows_without_position[i]);
    }
    report.add("metric", to_string(done.positions.index.metric));
    if (tables_.data.given.has("--radius")) report.add("radius", options_.radius.value);
    add_unit(report, done.unit, done.positions.index);
    report.add("pairs", done.pairs);
    report.add("algorithm", to_string(done.index.algorithm()));
    report.add("dtype", to_string(done.index.dtype()));
    add_placement(report, last_device(done.index), context.ranks);
    report.add("seconds", context.seconds());
    context.finish_table(report);
  }

 private:
  void check_usage() const {
    const GivenOptions& given = tables_.data.given;
    const auto is_given = [&](const char* name) { return given.has(name); };
    if (std::ranges::count_if(std::array{"--edges", "--log-edges", "--radius", "--radii"}, is_given) != 1)
      throw OptionError("give one of --edges or --log-edges, to count pairs, or --radius or --radii, to list them");
    if (given.has("--radii") && radii_.empty()) throw OptionError("--radii needs a column");
    if (!given.has("--radii")) given.refuse({"--radii-unit"}, "needs --radii");
    if (!options_.edges) given.refuse({"--weights"}, "is for counts, with --edges or --log-edges");
    if (tables_.b_path.empty() && weights_[0] != weights_[1])
      throw OptionError("--weights has a column for a table B, but there is none");
  }

  // It also finds the columns of weights and radii.
  std::vector<TableShare> read_tables(const Context& context) {
    std::vector<TableShare> tables = {read_first_table(tables_.a_path, tables_.data, context)};
    options_.a_weights = one_column(tables[0].own(), weights_[0]);
    options_.radii = one_column(tables[0].own(), radii_);
    if (!tables_.b_path.empty()) {
      tables.push_back(read_further_table(tables_.b_path, tables_.data, context));
      options_.b_weights = one_column(tables[1].own(), weights_[1]);
    }
    tables_.data.check_text_options({tables.front().own(), tables.back().own()});
    return tables;
  }

  PositionArguments tables_;
  TablePairOptions options_;
  std::array<std::string, 2> weights_;
  std::string radii_;
};

}  // namespace

std::unique_ptr<Command> pairs_command() { return std::make_unique<PairsCommand>(); }

}  // namespace tandem::cli
