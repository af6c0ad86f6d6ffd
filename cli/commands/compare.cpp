#include <utility>

#include "commands.h"
#include "input/search_data.h"
#include "input/training_data.h"
#include "output/comparison_report.h"
#include "output/progress_bar.h"

namespace tandem::cli {
namespace {

std::string name_of(const NeighborIndex& index) {
  return to_string(index.device()) + " " + std::string(to_string(index.dtype()));
}

class CompareCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    Parser train =
        parser.subcommand("train", "Compare the first iterations of a `tandem train` command; -o saves nothing",
                          [this] { job_ = Job::train; });
    Parser neighbors =
        parser.subcommand("neighbors", "Compare the results of a `tandem neighbors` command; -o saves nothing",
                          [this] { job_ = Job::neighbors; });
    training_.declare(train);
    search_.declare(neighbors);
    for (Parser* own : {&parser, &train, &neighbors}) declare_devices(*own, own != &neighbors);
    given_ = parser.given();
    parser.examples(
        "  tandem compare\n"
        "  tandem compare train galaxies.csv --target redshift --against cuda --against-dtype float64\n"
        "  tandem compare neighbors points.npy -k 20 --against opencl");
  }

  void run(const Context& context) override {
    if (first_.device == "auto") first_.device = "cpu";
    // A command's TF32 and launches are what is in doubt, so they go to the second run.
    options_.against.tf32 = std::exchange(first_.tf32, false);
    options_.against.tuning = std::exchange(first_.tuning, {});
    options_.against.memory_limit = first_.memory_limit;
    const Report report = job_ == Job::neighbors ? compare_searches(context) : compare_trainings(context);
    has_disagreed_ = !report.is_good();
    context.console.print(report);
    context.recording.finish(report);
  }

  bool has_disagreed() const override { return has_disagreed_; }

 private:
  enum class Job : std::uint8_t { xor_network, train, neighbors };

  void declare_devices(Parser& parser, bool trains) {
    parser.section(Parser::first_section);
    parser.option("--against", "NAME", "The second device (default: the best other one)", options_.against.device);
    parser.option("--against-dtype", "TYPE",
                  std::string("The second device's precision (default: ") + (trains ? "float32)" : "the first's)"),
                  options_.against.dtype, parse_dtype);
    if (trains) {
      parser.option("--steps", "N",
                    "The iterations to compare, or batches of sgd and adam (default: --iterations, or 10)", steps_);
      parser.flag("--values", "Print every gradient, update value and weight", options_.keeps_values);
    }
    declare_compute(parser, first_, trains ? "float64" : "the data's own", "The first device (default: cpu)");
    if (trains) declare_tuning(parser, first_.tuning);
    declare_reports(parser, reports);
    parser.list_first({"--device", "--dtype"});
  }

  void note_if_alone(const std::string& second, const Console& console) const {
    if (options_.against.device != "auto" || first_.device != "cpu" || !second.starts_with("cpu")) return;
    console.note("there is no other device, so the CPU is compared with itself; `tandem devices` says what is missing");
  }

  Report compare_trainings(const Context& context) {
    given_.refuse({"--log", "--checkpoint", "--checkpoint-seconds", "--resume", "--folds", "--test", "--test-labels"},
                  "cannot apply: a comparison finishes no training");
    given_.refuse({"--target-loss", "--time-limit", "--patience", "--stagnation"},
                  "cannot apply: a comparison ends after --steps");
    if (job_ == Job::train) training_.check_usage();
    context.recording.start(job_ == Job::train ? "Comparing a training" : "Comparing XOR", {}, training_.inputs());
    options_.iterations = steps_.value_or(training_.options.iterations.value_or(options_.iterations));
    const TrainingComparison comparison = [&] {
      if (job_ == Job::xor_network) return compare_xor(first_, options_);
      const Examples examples = read_examples(training_, context);
      ProgressBar bar(context.console);
      TrainOptions options = training_.options;
      options.compute = first_;
      options.progress = bar.callback();
      if (!options.iterations && steps_) options.iterations = steps_;
      return compare_training(examples, options, options_);
    }();
    note_if_alone(comparison.second, context.console);
    Report report = report_of(comparison);
    if (Page* page = context.recording.page()) {
      page->add_verdict(report.is_good(), report.verdict());
      page->add_comparison(comparison);
    }
    return report;
  }

  Report compare_searches(const Context& context) {
    given_.refuse({"--steps", "--values", "--group-size", "--rows-per-launch", "--iterations-per-launch"},
                  "is for training");
    given_.refuse({"--count", "--save-index"}, "cannot apply: a comparison lists the neighbours, and saves nothing");
    search_.check_usage(context.ranks);
    context.recording.start("Comparing a search", {}, search_.inputs());
    const SearchTables tables = read_search_tables(search_, context);
    const SearchData first = prepare_search(search_, tables, first_, context);
    ComputeOptions against = options_.against;
    against.dtype = against.dtype.value_or(first.saved.index.dtype());
    if (against.device == "auto")
      against.device = to_string(best_other_device(first.saved.index.device(), *against.dtype));
    const SearchData second = prepare_search(search_, tables, against, context);

    const NeighborComparison comparison = [&] {
      ProgressBar bar(context.console);
      const SearchOptions options = search_.options(bar.callback());
      const auto nearest = [&](const SearchData& data) {
        return data.saved.index.search(*data.query_rows(), search_.k.value_or(1), options);
      };
      const auto within = [&](const SearchData& data) {
        return data.saved.index.within(*data.query_rows(), search_.radius.value_or(0), options);
      };
      return search_.k ? compare_neighbors(nearest(first), nearest(second))
                       : compare_neighbors(within(first), within(second));
    }();
    note_if_alone(name_of(second.saved.index), context.console);
    Report report = report_of(comparison, name_of(first.saved.index), name_of(second.saved.index),
                              first.queries.file_row, first.reference.file_row);
    if (Page* page = context.recording.page()) page->add_verdict(report.is_good(), report.verdict());
    return report;
  }

  Job job_ = Job::xor_network;
  GivenOptions given_;
  TrainArguments training_;
  SearchArguments search_;
  ComputeOptions first_;
  CompareOptions options_;
  std::optional<Index> steps_;
  bool has_disagreed_ = false;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace tandem::cli
