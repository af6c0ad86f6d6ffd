#include "tandem/model/train.h"

#include <cmath>
#include <set>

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
  if (training.dropped_rows > 0) report.add("dropped_rows", training.dropped_rows);
  if (training.filled_cells > 0) report.add("filled_cells", training.filled_cells);
  if (training.model.method() == Method::net) report.add("validation_rows", training.validation_rows);
  report.add("device", to_string(training.model.device()));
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

void set_class_weights(TrainOptions& options, const std::string& text) {
  options.balances_classes = text == "balanced";
  std::vector<std::string> entries;
  if (!options.balances_classes) assign(entries, text);
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.rfind('=');
    if (equals == std::string::npos) throw OptionError("'" + entry + "' is neither balanced nor LABEL=WEIGHT");
    assign(options.class_weights[entry.substr(0, equals)], entry.substr(equals + 1));
  }
}

// Whether a file's own answers are fractions, or several to a row, and so no labels.
bool has_measurements(const Table& targets) {
  const auto is_fraction = [](double value) { return std::isfinite(value) && value != std::floor(value); };
  return targets.cols() > 1 ||
         std::ranges::any_of(targets.read_or_nan(0, targets.rows()).to_vector<double>(), is_fraction);
}

class TrainCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("DATA", "The rows to learn from (FILE[:VARIABLE], or - for standard input)", path_);
    parser.option("--target", "COLUMNS", "What to predict: text means classes, numbers regression",
                  data_.choice.target);
    parser.option("--labels", "FILE",
                  "Instead, a file with the class of each row (default: the y of a .mat, .npz or LIBSVM file)",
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
    declare_rows(parser);
    network_.declare(parser, options_);
    declare_stopping(parser);
    data_.declare(parser);
    declare_compute(parser, options_.compute, "float32, or float64 for lm");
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
    if (options_.method == Method::net)
      std::tie(options_.shape, options_.pixel_order) = std::tie(data_.shape, data_.pixel_order);
    network_.complete(options_);
    const Table table = data_.read(path_, console_);
    const Examples examples = examples_in(table);
    if (data_.choice.target.empty() && !options_.task) {
      options_.task = labels_.empty() && has_measurements(examples.targets) ? Task::regress : Task::classify;
    }
    options_.validation = read_like(examples, validation_);
    const std::optional<Examples> test = read_like(examples, test_);
    if (test) check_cells(without_missing(*test, options_.missing).features, examples.features);

    defer_interrupts();
    std::vector<Score> folds;
    const Training training = [&] {
      ProgressBar bar(console_.wants_bar());
      TrainOptions options = options_;
      options.progress = bar.callback();
      if (folds_) folds = cross_validate(examples, *folds_, options);
      return train(examples, options);
    }();
    training.model.save(output_);
    if (!log_.empty()) write_training_log(log_, training);

    if (const Index labels = std::ssize(training.model.labels()); labels > 10 && labels > examples.targets.rows() / 2) {
      console_.note("most rows have a label of their own; if these are numbers to predict, pass --task regress");
    }

    Report report;
    add_model(report, training.model);
    add_training(report, training);
    if (!folds.empty()) add_folds(report, folds);
    if (test && interrupt_status() == 0) {
      add_score(report, "test_",
                training.model.to(options_.compute, test->features.rows())
                    .evaluate(without_missing(*test, options_.missing)));
    }
    console_.print(report);
  }

 private:
  void declare_rows(Parser& parser) {
    parser.section("Weights and missing values");
    parser.option("--weights", "COLUMN", "Each row's weight in the loss", weights_);
    parser.option("--class-weights", "WEIGHTS", "balanced, or such as rare=10,other=2",
                  [this](const std::string& text) { set_class_weights(options_, text); });
    parser.option("--missing", "NAME", "refuse (the default), drop the row, or fill with the mean", options_.missing,
                  parse_missing);
  }

  Examples examples_in(const Table& table) {
    ColumnChoice choice = data_.choice;
    // What --where leaves of a text column, such as "train" in "split", is no category to learn from.
    for (const std::string& condition : data_.where) {
      const std::string column = condition.substr(0, condition.find('='));
      const bool is_text = table.select_columns(find_columns(table, {column})).summarize()[0].numbers == 0;
      if (is_text && choice.columns.empty() && std::ranges::count(data_.categorical, column) == 0)
        choice.ignore.push_back(column);
    }
    if (!weights_.empty()) {
      options_.row_weights = table.select_columns(find_columns(table, {weights_}));
      choice.ignore.push_back(weights_);
    } else if (options_.method == Method::net) {
      options_.row_weights = table.own_weights();
    }
    const Table features =
        options_.start ? find_features(table, choice, options_.start->features()) : choose_features(table, choice);
    options_.categorical = data_.categorical_among(table, features);
    if (options_.method == Method::knn) data_.check_shape(features);
    return {features, targets_of(table)};
  }

  // A bad number is better found now than after the training.
  void check_cells(const Table& test, const Table& training) const {
    if (options_.missing == Missing::fill || training.rows() == 0) return;
    const std::vector<double> first_row = training.read_or_nan(0, 1).to_vector<double>();
    const std::vector<Index> categories = find_columns(training, options_.categorical);
    std::vector<Index> numeric;
    for (Index col = 0; col < test.cols(); ++col) {
      if (std::isfinite(first_row[col]) && std::ranges::count(categories, col) == 0) numeric.push_back(col);
    }
    read_all(test.select_columns(numeric));
  }

  void declare_stopping(Parser& parser) {
    parser.section("Stopping and testing (Ctrl-C stops too, and saves the best model so far)");
    parser.option("--iterations", "N", "At most this many; for sgd and adam, epochs (default: as suits the solver)",
                  options_.iterations);
    parser.option("--target-loss", "X", "Stop once the loss is below X", options_.target_loss);
    parser.option("--time-limit", "SECONDS", "Stop after this long", options_.max_seconds);
    parser.option("--validation", "FILE|FRACTION",
                  "Rows that pick the best model and stop the run (default: as suits the data)",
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
    parser.option("--stagnation", "N", "Stop after this many iterations without a lower training loss",
                  options_.stagnation);
    parser.option("--checkpoint", "FILE", "Keep the solver's state here", options_.checkpoint);
    parser.option("--checkpoint-seconds", "X", "That often (default: 10)", options_.checkpoint_seconds);
    parser.option("--resume", "FILE", "Go on from a checkpoint of the same command", options_.resume);
    parser.option("--folds", "N", "Also score the options by cross-validation", folds_);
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
    if (!log_.empty() && options_.method == Method::knn) throw OptionError("knn has no iterations to log");
    if (!log_.empty()) console_.check_table_output(log_, inputs);
    inputs.push_back(network_.start);
    std::set<std::filesystem::path> outputs;
    for (const auto& path : {output_, log_, options_.checkpoint.empty() ? options_.resume : options_.checkpoint}) {
      if (path.empty()) continue;
      check_output(path, inputs);
      if (!outputs.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(path))).second) {
        throw OptionError("the model, the log and the checkpoint need different names");
      }
    }
  }

  std::optional<Examples> read_like(const Examples& examples, const ExampleFiles& files) const {
    if (files.data.empty()) return std::nullopt;
    const ColumnKeys features = column_keys(examples.features);
    return find_examples(resized_with_note(data_.read_other(files.data, "", console_), features, console_), {},
                         features, column_keys(examples.targets), files.labels, files.option + "-labels", data_.text);
  }

  std::filesystem::path path_;
  std::filesystem::path labels_;
  std::filesystem::path output_;
  std::filesystem::path log_;
  ExampleFiles validation_{"--validation"};
  ExampleFiles test_{"--test"};
  std::string weights_;
  std::optional<Index> folds_;
  TrainOptions options_;
  NetworkOptions network_;
  DataOptions data_;
  Console console_;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace tandem::cli
