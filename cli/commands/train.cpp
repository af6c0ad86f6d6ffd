#include <cmath>

#include "commands.h"
#include "input.h"
#include "output/progress_bar.h"
#include "output/scores.h"
#include "output/summaries.h"
#include "process/ranks.h"
#include "process/signals.h"
#include "tandem/io/result.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/train.h"

namespace tandem::cli {
namespace {

void add_training(Report& report, const Training& training, Effort effort, const Cluster& ranks) {
  const Summary& summary = training.summary;
  report.add("rows", training.rows);
  if (training.dropped_rows > 0) report.add("dropped_rows", training.dropped_rows);
  if (training.filled_cells > 0) report.add("filled_cells", training.filled_cells);
  if (training.model.method() == Method::net) report.add("validation_rows", training.validation_rows);
  add_placement(report, training.model.device(), ranks);
  if (training.model.method() == Method::knn) {
    report.add("seconds", summary.seconds);
    return;
  }
  report.add("solver", training.solver);
  if (training.solver == "pack" || training.images) report.add("effort", to_string(effort));
  if (training.images) {
    report.add("shift", training.images->shift);
    report.add("flip", training.images->flip);
    report.add("products", training.images->tf32 ? "tf32" : to_string(training.model.dtype()));
  }
  report.add("l2", training.l2);
  if (summary.effective_parameters) report.add("effective_parameters", *summary.effective_parameters);
  report.add("iterations", summary.iterations);
  report.add("kept_iteration", summary.kept_iteration);
  report.add("stop_reason", to_string(summary.stop_reason));
  report.add("message", summary.message);
  report.add("loss", summary.final_loss);
  if (summary.validation_loss && training.validates_by_accuracy) {
    report.add("validation_accuracy", 1 - *summary.validation_loss);
  } else if (summary.validation_loss) {
    report.add("validation_loss", *summary.validation_loss);
  }
  if (summary.curvature_form) {
    double steps = 0;
    for (const Iteration& iteration : summary.history) {
      for (const auto& [name, value] : iteration.details) steps += name == "cg_steps" ? value : 0;
    }
    report.add("curvature_form", to_string(*summary.curvature_form));
    report.add("cg_steps", static_cast<Index>(steps));
  }
  report.add("seconds", summary.seconds);
}

// Writes the file for --log: a line for the start, and one after each iteration with the solver's own figures.
void write_training_log(const std::filesystem::path& path, const Training& training) {
  std::vector<Iteration> states = training.summary.history;
  states.push_back(training.summary.last);
  std::vector<ResultPart> parts;
  std::vector<Matrix> columns;
  const auto add = [&](const std::string& name, const std::function<double(Index)>& value) {
    parts.push_back({name});
    columns.emplace_back(std::ssize(states), 1, Dtype::float64).generate([&](Index row, Index) { return value(row); });
  };
  add("iteration", [](Index i) { return static_cast<double>(i); });
  columns[0] = columns[0].to(Dtype::int64);
  add("seconds", [&](Index i) { return states[i].seconds; });
  add("loss", [&](Index i) { return states[i].loss; });
  if (training.validates_by_accuracy) {
    add("validation_accuracy", [&](Index i) { return 1 - states[i].validation_loss.value_or(0); });
  } else if (training.validation_rows > 0) {
    add("validation_loss", [&](Index i) { return states[i].validation_loss.value_or(0); });
  }
  for (std::size_t field = 0; field < states[0].details.size(); ++field) {
    add(states[0].details[field].first,
        [&](Index i) { return i == 0 ? HUGE_VAL : states[i - 1].details[field].second; });
  }
  const std::unique_ptr<ResultWriter> writer = create_result(path, std::ssize(states), parts);
  writer->write(0, columns);
  writer->commit();
}

class TrainCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    runs_on_all_ranks = true;
    job_.declare(parser);
    declare_compute(parser, compute, "auto: float64 for a surrogate or --solver lm");
    declare_tuning(parser, compute.tuning);
    declare_reports(parser, reports);
    parser.list_first(
        {"--effort", "--hidden", "--time-limit", "--missing", "--columns", "--ignore", "--device", "--report"});
    parser.examples(
        "  tandem train galaxies.csv --target redshift --ignore id -o redshift.tandem\n"
        "  tandem train letters.csv --target 0 --hidden 128,64 --test unseen.csv -o letters.tandem\n"
        "  tandem train images.gz --labels labels.gz -o clothes.tandem\n"
        "  tandem train digits.mat --net-file layer4.config --solver newton -o digits.tandem");
  }

  void run(Context& context) override {
    job_.options.compute = compute;
    const TrainOptions& asked = job_.options;
    start(context);
    const Examples examples = read_examples(job_, context);
    const std::optional<Examples> test = read_test(job_, examples, context);

    // Until the solver runs there is nothing to save. Only the first rank is told when it starts, so several
    // ranks defer from here.
    if (context.ranks.size() > 1) defer_interrupts();
    std::vector<Score> folds;
    const Training training = fit(examples, folds, context.console);
    defer_interrupts();
    if (const std::filesystem::path path = path_to_write(job_.output, context.ranks); !path.empty())
      in_radians(training.model).save(path);
    if (const std::filesystem::path path = path_to_write(job_.log, context.ranks); !path.empty())
      write_training_log(path, training);

    Report report;
    add_model(report, training.model, context.ranks);
    add_training(report, training, asked.effort, context.ranks);
    add_held_out(report, training);
    if (!folds.empty()) add_folds(report, folds, training.model);
    if (test && context.ranks.sum(interrupt_status()) == 0) {
      const Score score = training.model.to(compute, test->features.rows())
                              .evaluate(without_missing(*test, asked.missing, context.ranks), {}, context.ranks);
      add_score(report, "test_", "test rows", score);
      warn_if_test_belies_verdict(score, training);
    }
    context.console.print(report);
    if (Page* page = context.page()) {
      const ProfilePhase phase("report");
      page->add_held_out(training);
      if (interrupt_status() == 0 && (test || !training.held_out_rows))
        add_predictions(*page, training, test.value_or(asked.validation.value_or(examples)), test.has_value());
      page->add_candidates(training);
      page->add_traces(training);
    }
    context.finish(report);
  }

 private:
  void start(Context& context) {
    const TrainOptions& options = job_.options;
    if (job_.output.empty() || job_.output == "-")
      throw OptionError("say where to save the model, with -o MODEL.tandem");
    job_.check_usage();
    if (!job_.log.empty() && options.method == Method::knn) throw OptionError("knn has no iterations to log");
    if (!job_.log.empty()) context.console.check_table_output(job_.log, job_.inputs());
    context.start("Training on " + short_name(job_.path),
                  {job_.output, job_.log, options.checkpoint.empty() ? options.resume : options.checkpoint},
                  job_.inputs());
  }

  // Cross-validates into `folds` if that is asked for, and trains the model, under one bar.
  Training fit(const Examples& examples, std::vector<Score>& folds, const Console& console) const {
    ProgressBar bar(console);
    // Each of N folds trains on all but an Nth of the rows, so together they take N - 1 times as long as the model.
    const double folds_share = job_.folds ? 1 - 1 / static_cast<double>(*job_.folds) : 0;
    if (job_.folds) {
      TrainOptions options = job_.options;  // Only the final model keeps checkpoints.
      options.checkpoint = options.resume = "";
      options.checkpoint_seconds = TrainOptions().checkpoint_seconds;
      options.progress = bar.callback({"cross-validating", 0, folds_share});
      folds = cross_validate(examples, *job_.folds, options);
    }
    TrainOptions options = job_.options_for_model();
    const bool counts_iterations = implied_solver(options) != "auto" && !job_.folds;
    const ProgressCallback draw =
        bar.callback({options.method == Method::knn ? "building" : "training", folds_share, 1, counts_iterations});
    options.progress = [&](const Progress& now) {
      if (now.phase == "training") defer_interrupts();
      return draw(now);
    };
    return train(examples, options);
  }

  void add_predictions(Page& page, const Training& training, const Examples& scored, bool is_test) const {
    const bool is_seen = !is_test && !job_.options.validation;
    page.add_heading(is_test   ? "Predictions for the test rows"
                     : is_seen ? "Predictions for the training rows"
                               : "Predictions for the validation rows");
    if (is_seen) {
      page.add_paragraph(
          std::string(training.validation_rows > 0 ? "But for those held out to validate, the" : "The") +
          " model has seen these rows, so expect it to do worse on others. --test takes a file of those.");
    }
    try {
      page.add_predictions(training.model, without_missing(scored, job_.options.missing));
    } catch (const DataError& error) {  // A row that training left out may be one that the model cannot take.
      page.add_paragraph(std::string("There is no chart: ") + error.what());
    }
  }

  TrainArguments job_;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace tandem::cli
