#include <fmt/core.h>

#include <utility>

#include "commands.h"
#include "input.h"
#include "output/progress_bar.h"
#include "tandem/report/compare.h"

namespace tandem::cli {
namespace {

std::string place_of(const Discrepancy& found) {
  return found.layer == 0 ? found.quantity : fmt::format("{} of layer {}", found.quantity, found.layer);
}

Report::Fields iteration_row(const ComparedIteration& row) {
  using Rough = Report::Rough;
  return {{"iteration", row.worst.iteration},
          {"first_loss", Report::Fine{row.first.loss}},
          {"second_loss", Report::Fine{row.second.loss}},
          {"gradients", Rough{row.gradient_drift}},
          {"update_values", row.update_value_drift ? Report::Value(Rough{*row.update_value_drift}) : Report::Value()},
          {"weights", Rough{row.weight_drift}},
          {"step_share", Rough{row.worst.share()}},
          {"worst_in_step", place_of(row.worst)}};
}

// The table for --values, with a line for each iteration and weight. Iteration 0 has the start weights.
std::vector<Report::Fields> all_values(const TrainingComparison& comparison) {
  std::vector<Report::Fields> rows;
  const auto add = [&](Index iteration, const IterationValues& first, const IterationValues& second) {
    for (std::size_t i = 0; i < first.weights.size(); ++i) {
      const auto value = [&](const std::vector<double>& values) {
        return i < values.size() ? Report::Value(Report::Fine{values[i]}) : Report::Value();
      };
      rows.push_back({{"iteration", iteration},
                      {"parameter", static_cast<Index>(i)},
                      {"first_gradient", value(first.gradient)},
                      {"second_gradient", value(second.gradient)},
                      {"first_update", value(first.update_values)},
                      {"second_update", value(second.update_values)},
                      {"first_weight", value(first.weights)},
                      {"second_weight", value(second.weights)}});
    }
  };
  add(0, {.weights = comparison.first_start}, {.weights = comparison.second_start});
  for (const ComparedIteration& row : comparison.iterations) add(row.worst.iteration, row.first, row.second);
  return rows;
}

Report report_of(const TrainingComparison& comparison) {
  Report report;
  report.add("first", comparison.first);
  report.add("second", comparison.second);
  report.add("net", comparison.net);
  report.add("solver", comparison.solver);
  if (!comparison.first_start.empty()) report.add_table("values", all_values(comparison));
  std::vector<Report::Fields> rows;
  std::ranges::transform(comparison.iterations, std::back_inserter(rows), iteration_row);
  report.add_table("iterations", std::move(rows));
  report.add_notes(
      {"Gradients, update values and weights are the largest differences between two separate runs, which drift apart.",
       "The step share is that of its tolerance which one step uses, when both sides take it from the same state."});

  if (const std::optional<Discrepancy>& found = comparison.disagreement) {
    report.add("disagreeing_iteration", found->iteration);
    if (found->layer > 0) report.add("disagreeing_layer", found->layer);
    report.add("disagreeing_quantity", found->quantity);
    report.add_verdict(
        false,
        fmt::format("{} disagrees with {} at iteration {}, in the {}: by {:.3g}, where rounding explains {:.3g}.",
                    comparison.second, comparison.first, found->iteration, place_of(*found), found->difference,
                    found->tolerance));
  } else {
    report.add_verdict(true, fmt::format("{} agrees with {} within rounding, at each of {} steps.", comparison.second,
                                         comparison.first, comparison.iterations.size()));
  }
  return report;
}

// `first` and `second` name the two runs, as in "cpu float32". `query_number` and `row_number` give a query's and a
// reference row's numbers in their files.
Report report_of(const NeighborComparison& comparison, const std::string& first, const std::string& second,
                 const std::function<Index(Index)>& query_number, const std::function<Index(Index)>& row_number,
                 const UnitScale& scale) {
  Report report;
  report.add("first", first);
  report.add("second", second);
  report.add("queries", comparison.queries);
  report.add("neighbors", comparison.neighbors);
  report.add("differing_queries", comparison.differing_queries);
  const bool has_one_precision = first.substr(first.rfind(' ')) == second.substr(second.rfind(' '));
  if (!comparison.disagreement) {
    report.add_verdict(true, fmt::format("{} finds the same rows as {}{}.", second, first,
                                         has_one_precision ? ", at the same distances, bit for bit" : ""));
    return report;
  }
  const NeighborComparison::Place& place = *comparison.disagreement;
  const auto described = [&](Index row, double distance) {
    return row < 0 ? "no row" : fmt::format("row {} at {}", row_number(row), scale.from_index(distance));
  };
  report.add("disagreeing_query", query_number(place.query));
  report.add("disagreeing_rank", place.rank);
  if (!has_one_precision)
    report.add_notes({"Each precision is exact for its own numbers, so near ties may change places."});
  report.add_verdict(false,
                     fmt::format("For query {} at rank {}, {} finds {}, but {} finds {}.", query_number(place.query),
                                 place.rank, first, described(place.first_row, place.first_distance), second,
                                 described(place.second_row, place.second_distance)));
  return report;
}

std::string name_of(const NeighborIndex& index) {
  return to_string(index.device()) + " " + std::string(to_string(index.dtype()));
}

class CompareCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    Parser train = parser.subcommand("train", "Compare a `train` command's first iterations; it saves nothing",
                                     [this] { job_ = Job::train; });
    Parser neighbors = parser.subcommand("neighbors", "Compare a `neighbors` command's results; it saves nothing",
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

  void run(Context& context) override {
    if (compute.device == "auto") compute.device = "cpu";
    // A command's TF32 and launches are what is in doubt, so they go to the second run.
    options_.against.tf32 = std::exchange(compute.tf32, false);
    options_.against.tuning = std::exchange(compute.tuning, {});
    options_.against.memory_limit = compute.memory_limit;
    const Report report = job_ == Job::neighbors ? compare_searches(context) : compare_trainings(context);
    context.console.print(report);
    context.finish(report);
  }

 private:
  enum class Job : std::uint8_t { xor_network, train, neighbors };

  void declare_devices(Parser& parser, bool trains) {
    parser.section(Parser::first_section);
    parser.option("--against NAME", "The second device (default: the best other one)", options_.against.device);
    parser.option("--against-dtype TYPE",
                  std::string("The second device's precision (default: ") + (trains ? "float32)" : "the first's)"),
                  options_.against.dtype, parse_dtype);
    if (trains) {
      parser.option("--steps N", "The iterations or batches to compare (default: --iterations, or 10)", steps_);
      parser.flag("--values", "Print every gradient, update value and weight", options_.keeps_values);
    }
    declare_compute(parser, compute, trains ? "float64" : "the data's own", "The first device (default: cpu)");
    if (trains) declare_tuning(parser, compute.tuning);
    declare_reports(parser, reports);
    parser.list_first({"--device", "--dtype"});
  }

  void note_if_alone(const std::string& second, const Console& console) const {
    if (options_.against.device != "auto" || compute.device != "cpu" || !second.starts_with("cpu")) return;
    console.note("there is no other device, so the CPU is compared with itself; `tandem devices` says what is missing");
  }

  Report compare_trainings(Context& context) {
    given_.refuse({"--log", "--checkpoint", "--checkpoint-seconds", "--resume", "--folds", "--test", "--test-labels",
                   "--effort", "--validation-scores", "--gradients"},
                  "cannot apply: a comparison finishes no training");
    given_.refuse({"--target-loss", "--time-limit", "--patience", "--stagnation", "--tolerance", "--max-evaluations"},
                  "cannot apply: a comparison ends after --steps");
    if (job_ == Job::train) training_.check_usage();
    context.start(job_ == Job::train ? "Comparing a training" : "Comparing XOR", {}, training_.inputs());
    options_.iterations = steps_.value_or(training_.options.iterations.value_or(options_.iterations));
    const TrainingComparison comparison = [&] {
      if (job_ == Job::xor_network) return compare_xor(compute, options_);
      const Examples examples = read_examples(training_, context);
      ProgressBar bar(context.console);
      TrainOptions options = training_.options;
      options.compute = compute;
      options.progress = bar.callback();
      if (!options.iterations && steps_) options.iterations = steps_;
      return compare_training(examples, options, options_);
    }();
    note_if_alone(comparison.second, context.console);
    Report report = report_of(comparison);
    context.record_verdict(report);
    if (Page* page = context.page()) page->add_comparison(comparison);
    return report;
  }

  Report compare_searches(Context& context) {
    given_.refuse({"--steps", "--values", "--group-size", "--rows-per-launch", "--iterations-per-launch"},
                  "is for training");
    given_.refuse({"--count", "--save-index"}, "cannot apply: a comparison lists the neighbours, and saves nothing");
    search_.check_usage(context.ranks);
    context.start("Comparing a search", {}, search_.inputs());
    const SearchTables tables = read_search_tables(search_, context);
    const SearchData first = prepare_search(search_, tables, compute, context);
    ComputeOptions against = options_.against;
    against.dtype = against.dtype.value_or(first.saved.index.dtype());
    if (against.device == "auto")
      against.device = to_string(best_other_device(first.saved.index.device(), *against.dtype));
    const SearchData second = prepare_search(search_, tables, against, context);

    const NeighborComparison comparison = [&] {
      ProgressBar bar(context.console);
      const SearchOptions options = search_.options(first.saved.index, bar.callback());
      const auto nearest = [&](const SearchData& data) {
        return data.saved.index.search(*data.query_rows(), search_.k.value_or(1), options);
      };
      const auto within = [&](const SearchData& data) {
        return data.saved.index.within(*data.query_rows(), options.radius.value_or(0), options);
      };
      return search_.k ? compare_neighbors(nearest(first), nearest(second))
                       : compare_neighbors(within(first), within(second));
    }();
    note_if_alone(name_of(second.saved.index), context.console);
    Report report =
        report_of(comparison, name_of(first.saved.index), name_of(second.saved.index), first.queries.file_row,
                  first.reference.file_row, {search_.unit(), first.saved.index.options()});
    context.record_verdict(report);
    return report;
  }

  Job job_ = Job::xor_network;
  GivenOptions given_;
  TrainArguments training_;
  SearchArguments search_;
  CompareOptions options_;  // Its `against` is for the second run, and the command's `compute` for the first.
  std::optional<Index> steps_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace tandem::cli
