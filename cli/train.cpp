#include "tandem/model/train.h"

#include "commands.h"
#include "models.h"
#include "network_options.h"
#include "progress_bar.h"
#include "search_options.h"
#include "signals.h"
#include "tandem/io/result.h"
#include "training_log.h"

namespace tandem::cli {
namespace {

// A further table with known answers, and the file of its labels if they are apart.
struct ExampleFiles {
  std::string option;
  std::filesystem::path data;
  std::filesystem::path labels;
};

void add_training(Report& report, const Training& training) {
  const Summary& summary = training.summary;
  report.add("rows", training.rows);
  if (training.model.method() == Method::net) report.add("validation_rows", training.validation_rows);
  report.add("device", to_string(training.model.device()));
  if (training.model.method() == Method::knn) {
    report.add("seconds", summary.seconds);
    return;
  }
  report.add("solver", training.solver);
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

class TrainCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("DATA", "The rows to learn from (text, .npy, .mat or IDX; - is standard input)", path_);
    parser.option("--target", "COLUMNS", "What to predict: text means classes, numbers regression",
                  data_.choice.target);
    parser.option("--labels", "FILE", "Instead, a file with the class of each row (default for a .mat: its y)",
                  labels_);
    parser.option("-o,--output", "MODEL", "Where to save the model, such as model.tandem", output_);
    parser.option("--log", "FILE", "Also write a line for each iteration, as CSV", log_);
    parser.option("--task", "NAME", "regress or classify, to overrule those two", options_.task, parse_task);
    parser.option("--scale", "NAME", "standard, image or none (default: as suits the data)", options_.scale,
                  parse_scale);
    parser.option("--method", "NAME", "net (the default) or knn", options_.method, parse_method);
    parser.option("-k", "N", "For knn, the neighbours that answer (default: 10)", options_.k);
    parser.option("--neighbor-weights", "NAME", "For knn, uniform (the default) or distance", options_.weights,
                  parse_weights);
    declare_index(parser, options_.index);
    network_.declare(parser, options_);
    declare_stopping(parser);
    data_.declare(parser);
    declare_compute(parser, options_.compute, "float32");
    parser.option("--seed", "N", "For start weights, held-out rows and batches (default: 0)", options_.seed);
    console_.declare(parser);
    parser.examples(
        "  tandem train galaxies.csv --target redshift --ignore id -o redshift.tandem\n"
        "  tandem train letters.csv --target 0 --hidden 128,64 --test unseen.csv -o letters.tandem\n"
        "  tandem train images.gz --labels labels.gz --net CNN_4layers -o clothes.tandem\n"
        "  tandem train digits.mat --net-file layer4.config --solver newton -o digits.tandem");
  }

  void run() override {
    check_usage();
    network_.complete(options_);
    const Table table = data_.read(path_, console_);
    const Examples examples{choose_features(table, data_.choice), targets_of(table)};
    if (data_.choice.target.empty() && !options_.task) options_.task = Task::classify;
    options_.validation = read_like(examples, validation_);
    const std::optional<Examples> test = read_like(examples, test_);
    if (test) read_all(test->features);  // A bad cell is better found now than after the training.

    defer_interrupts();
    const Training training = train_with_bar(examples);
    training.model.save(output_);
    if (!log_.empty()) write_training_log(log_, training);

    Report report;
    add_model(report, training.model);
    add_training(report, training);
    if (test && interrupt_status() == 0) {
      add_score(report, "test_", training.model.to(options_.compute, test->features.rows()).evaluate(*test));
    }
    console_.print(report);
  }

 private:
  void declare_stopping(Parser& parser) {
    parser.section("Stopping and testing (Ctrl-C stops too, and saves the best model so far)");
    parser.option("--iterations", "N",
                  "At most this many (default: 1000; 100 of newton; 100 epochs of sgd or adam, or 500 on images)",
                  options_.iterations);
    parser.option("--target-loss", "X", "Stop once the loss is below X", options_.target_loss);
    parser.option("--time-limit", "SECONDS", "Stop after this long", options_.max_seconds);
    parser.option("--validation", "FILE|FRACTION",
                  "Rows that pick the best model and stop the run (default: 0.1, or none for images or with "
                  "--iterations or --target-loss)",
                  [this](const std::string& text) {
                    double fraction = 0;
                    const char* const end = text.data() + text.size();
                    if (std::from_chars(text.data(), end, fraction).ptr == end) {
                      options_.validation_fraction = fraction;
                    } else {
                      validation_.data = text;
                    }
                  });
    parser.option("--validation-labels", "FILE", "Their labels", validation_.labels);
    parser.option("--patience", "N", "Stop after this many iterations without a better one", options_.patience);
    parser.option("--test", "FILE", "Rows to score the finished model on", test_.data);
    parser.option("--test-labels", "FILE", "Their labels", test_.labels);
  }

  [[noreturn]] static void fail_for_targets() {
    throw OptionError("say what to predict, with either --target COLUMNS or --labels FILE");
  }

  Table targets_of(const Table& table) const {
    if (!labels_.empty()) return read_labels(labels_, table, data_.text);
    if (!data_.choice.target.empty()) return table.select_columns(find_columns(table, data_.choice.target));
    if (const std::optional<Table> labels = table.own_labels()) return *labels;
    fail_for_targets();
  }

  void check_usage() const {
    if (!data_.choice.target.empty() && !labels_.empty()) fail_for_targets();
    if (output_.empty() || output_ == "-") throw OptionError("say where to save the model, with -o MODEL.tandem");
    for (const ExampleFiles& files : {validation_, test_}) {
      if (files.data.empty() && !files.labels.empty()) {
        throw OptionError(files.option + "-labels needs " + files.option + " FILE");
      }
    }
    std::vector inputs = {path_,      labels_,      validation_.data, validation_.labels,
                          test_.data, test_.labels, network_.net_file};
    check_output(output_, inputs);
    if (log_.empty()) return;
    if (options_.method == Method::knn) throw OptionError("knn has no iterations to log");
    if (std::filesystem::weakly_canonical(log_) == std::filesystem::weakly_canonical(output_)) {
      throw OptionError("the log and the model need different names");
    }
    console_.check_table_output(log_, inputs);
  }

  std::optional<Examples> read_like(const Examples& examples, const ExampleFiles& files) const {
    if (files.data.empty()) return std::nullopt;
    return find_examples(data_.read_other(files.data, "", console_), {}, column_keys(examples.features),
                         column_keys(examples.targets), files.labels, files.option + "-labels", data_.text);
  }

  Training train_with_bar(const Examples& examples) const {
    ProgressBar bar(console_.wants_bar());
    TrainOptions options = options_;
    options.progress = bar.callback();
    return train(examples, options);
  }

  std::filesystem::path path_;
  std::filesystem::path labels_;
  std::filesystem::path output_;
  std::filesystem::path log_;
  ExampleFiles validation_{"--validation"};
  ExampleFiles test_{"--test"};
  TrainOptions options_;
  NetworkOptions network_;
  DataOptions data_;
  Console console_;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace tandem::cli
