#include "commands.h"
#include "input/training_data.h"
#include "output/progress_bar.h"
#include "output/summaries.h"
#include "output/training_log.h"
#include "process/ranks.h"
#include "process/signals.h"
#include "tandem/model/internal/angle_units.h"

namespace tandem::cli {
namespace {

void add_training(Report& report, const Training& training, const Cluster& ranks) {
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
  report.add("l2", training.l2);
  if (summary.effective_parameters) report.add("effective_parameters", *summary.effective_parameters);
  report.add("iterations", summary.iterations);
  report.add("kept_iteration", summary.kept_iteration);
  report.add("stop_reason", to_string(summary.stop_reason));
  report.add("message", summary.message);
  report.add("loss", summary.final_loss);
  if (summary.validation_loss && training.validates_by_accuracy) {
    report.add("validation_accuracy", 1 - *summary.validation_loss);
  }
  if (summary.validation_loss && !training.validates_by_accuracy) {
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

void add_folds(Report& report, const std::vector<Score>& scores) {
  const std::string name = scores.front().accuracy ? "accuracy" : "r2";
  std::vector<Report::Fields> rows;
  double mean = 0;
  for (const Score& score : scores) {
    const double value = score.accuracy.value_or(score.r2.value_or(0));
    mean += value / static_cast<double>(scores.size());
    rows.push_back({{"fold", std::ssize(rows)}, {"rows", score.rows}, {name, value}});
    if (score.rmse) rows.back().emplace_back("rmse", *score.rmse);
  }
  report.add("folds_" + name, mean);
  report.add_table("folds", std::move(rows));
}

class TrainCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    arguments_.declare(parser);
    declare_compute(parser, arguments_.options.compute, "float32, or float64 for lm");
    declare_tuning(parser, arguments_.options.compute.tuning);
    declare_reports(parser, reports);
    parser.list_first({"--hidden", "--time-limit", "--missing", "--columns", "--ignore", "--device", "--report"});
    parser.examples(
        "  tandem train galaxies.csv --target redshift --ignore id -o redshift.tandem\n"
        "  tandem train letters.csv --target 0 --hidden 128,64 --test unseen.csv -o letters.tandem\n"
        "  tandem train images.gz --labels labels.gz --net CNN_4layers -o clothes.tandem\n"
        "  tandem train digits.mat --net-file layer4.config --solver newton -o digits.tandem");
  }

  bool runs_on_all_ranks() const override { return true; }

  void run(const Context& context) override {
    arguments_.options.compute.cluster = context.ranks;
    const TrainOptions& asked = arguments_.options;
    start(context);
    const Examples examples = read_examples(arguments_, context);
    const std::optional<Examples> test = read_test(arguments_, examples, context);

    // Until the solver runs there is nothing to save. Only the first rank is told when it starts, so several
    // ranks defer from here.
    if (context.ranks.size() > 1) defer_interrupts();
    std::vector<Score> folds;
    const Training training = [&] {
      ProgressBar bar(context.console);
      const auto with_bar = [&](TrainOptions options) {
        options.progress = [draw = bar.callback()](const Progress& now) {
          if (now.phase == "training") defer_interrupts();
          return draw(now);
        };
        return options;
      };
      if (arguments_.folds)
        folds = cross_validate(examples, *arguments_.folds, with_bar(arguments_.options_for_folds()));
      return train(examples, with_bar(arguments_.options_for_model()));
    }();
    defer_interrupts();
    if (const std::filesystem::path path = path_to_write(arguments_.output, context.ranks); !path.empty())
      in_radians(training.model).save(path);
    if (const std::filesystem::path path = path_to_write(arguments_.log, context.ranks); !path.empty())
      write_training_log(path, training);

    Report report;
    add_model(report, training.model, context.ranks);
    add_training(report, training, context.ranks);
    if (!folds.empty()) add_folds(report, folds);
    if (test && context.ranks.sum(interrupt_status()) == 0) {
      add_score(report, "test_",
                training.model.to(asked.compute, test->features.rows())
                    .evaluate(without_missing(*test, asked.missing, context.ranks), {}, context.ranks));
    }
    context.console.print(report);
    if (Page* page = context.recording.page())
      fill_page(*page, training, test.value_or(asked.validation.value_or(examples)), test.has_value());
    context.recording.finish(report);
  }

 private:
  void start(const Context& context) {
    const TrainOptions& options = arguments_.options;
    if (arguments_.output.empty() || arguments_.output == "-")
      throw OptionError("say where to save the model, with -o MODEL.tandem");
    arguments_.check_usage();
    if (!arguments_.log.empty() && options.method == Method::knn) throw OptionError("knn has no iterations to log");
    if (!arguments_.log.empty()) context.console.check_table_output(arguments_.log, arguments_.inputs());
    context.recording.start(
        "Training on " + short_name(arguments_.path),
        {arguments_.output, arguments_.log, options.checkpoint.empty() ? options.resume : options.checkpoint},
        arguments_.inputs());
  }

  void fill_page(Page& page, const Training& training, const Examples& scored, bool is_test) const {
    const ProfilePhase phase("report");
    page.add_training(training);
    if (interrupt_status() != 0) return;
    const bool is_seen = !is_test && !arguments_.options.validation;
    page.add_heading(is_test   ? "Predictions for the test rows"
                     : is_seen ? "Predictions for the training rows"
                               : "Predictions for the validation rows");
    if (is_seen) {
      page.add_paragraph(
          std::string(training.validation_rows > 0 ? "But for those held out to validate, the" : "The") +
          " model has seen these rows, so expect it to do worse on others. --test takes a file of those.");
    }
    try {
      page.add_predictions(training.model, without_missing(scored, arguments_.options.missing));
    } catch (const DataError& error) {  // A row that training left out may be one that the model cannot take.
      page.add_paragraph(std::string("There is no chart: ") + error.what());
    }
  }

  TrainArguments arguments_;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace tandem::cli
