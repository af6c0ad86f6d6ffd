#include "input/training_data.h"

#include <cmath>
#include <set>

#include "input/model_columns.h"
#include "options/search_arguments.h"
#include "tandem/core/internal/numbers.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"

namespace tandem::cli {
namespace {

void set_class_weights(TrainOptions& options, const std::string& text) {
  if (text == "balanced") {
    options.balances_classes = true;
    return;
  }
  std::vector<std::string> entries;
  assign(entries, text);
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.rfind('=');
    if (equals == std::string::npos) throw OptionError("'" + entry + "' is neither balanced nor LABEL=WEIGHT");
    assign(options.class_weights[entry.substr(0, equals)], entry.substr(equals + 1));
  }
}

// Whether a file's own answers are fractions, or several to a row, and so no labels.
bool has_measurements(const Table& targets) {
  const auto is_fraction = [](double value) { return std::isfinite(value) && value != std::floor(value); };
  return targets.cols() > 1 || ranks().sum(std::ranges::count_if(
                                   targets.read_or_nan(0, targets.rows()).to_vector<double>(), is_fraction)) > 0;
}

// Numbers that seldom repeat may be classes of a row or two each, or values to predict.
void require_repeated_labels(const Table& targets) {
  std::vector<double> numbers = targets.read_or_nan(0, targets.rows()).to_vector<double>();
  std::erase_if(numbers, [](double value) { return std::isnan(value); });
  const Index distinct = std::ssize(std::set(numbers.begin(), numbers.end()));
  if (ranks().sum(distinct > 10 && distinct > targets.rows() / 2 ? 1 : 0) < ranks().size()) return;
  throw DataError(targets.source() + ": most rows have a number of their own; pass --task regress or --task classify");
}

[[noreturn]] void fail_for_targets() {
  throw OptionError("say what to predict, with either --target COLUMNS or --labels FILE");
}

}  // namespace

void TrainJob::declare(Parser& parser) {
  parser.argument("DATA", "The rows to learn from (FILE[:VARIABLE], or - for standard input)", path);
  parser.option("--target", "COLUMNS", "What to predict: text means classes, numbers regression", data_.choice.target);
  parser.option("--labels", "FILE",
                "Instead, a file with the class of each row (default: the y of a .mat, .npz or LIBSVM file)", labels_);
  parser.option("-o,--output", "MODEL", "Where to save the model, such as model.tandem", output);
  parser.option("--log", "FILE", "Also write a line for each iteration, as CSV", log);
  parser.option("--task", "NAME", "regress or classify (default: as --target or --labels implies)", options.task,
                parse_task);
  parser.option("--scale", "NAME", "standard, image or none (default: as suits the data)", options.scale, parse_scale);
  parser.option("--method", "NAME", "net (the default) or knn", options.method, parse_method);
  parser.option("-k", "N", "For knn, the neighbours that answer (default: 10)", options.k);
  parser.option("--neighbor-weights", "NAME", "For knn, uniform (the default) or distance", options.weights,
                parse_weights);
  declare_index(parser, options.index);
  declare_rows(parser);
  network_.declare(parser, options);
  declare_stopping(parser);
  parser.option("--seed", "N", "For start weights, held-out rows and batches (default: 0)", options.seed);
  data_.declare(parser);
}

void TrainJob::declare_rows(Parser& parser) {
  parser.section("Weights and missing values");
  parser.option("--weights", "COLUMN", "Each row's weight in the loss", weights_);
  parser.option("--class-weights", "WEIGHTS", "balanced, or such as rare=10,other=2",
                [this](const std::string& text) { set_class_weights(options, text); });
  parser.option("--missing", "NAME", "refuse (the default), drop the row, or fill with the mean", options.missing,
                parse_missing);
}

void TrainJob::declare_stopping(Parser& parser) {
  parser.section("Stopping and testing (Ctrl-C stops too, and saves the best model so far)");
  parser.option("--iterations", "N", "At most this many; for sgd and adam, epochs (default: as suits the solver)",
                options.iterations);
  parser.option("--target-loss", "X", "Stop once the loss is below X", options.target_loss);
  parser.option("--time-limit", "SECONDS", "Stop after this long", options.max_seconds);
  parser.option("--validation", "FILE|FRACTION",
                "Rows that pick the best model and stop the run (default: as suits the data)",
                [this](const std::string& text) {
                  if (text.empty() || parse_number(text)) {
                    assign(options.validation_fraction, text);
                  } else {
                    validation_.data = text;
                  }
                });
  parser.option("--validation-labels", "FILE", "Their labels", validation_.labels);
  parser.option("--patience", "N",
                "Stop after this many iterations without a lower validation loss, or else training loss",
                options.patience);
  parser.option("--stagnation", "N", "Stop after this many iterations without a lower training loss",
                options.stagnation);
  parser.option("--checkpoint", "FILE", "Keep the solver's state here", options.checkpoint);
  parser.option("--checkpoint-seconds", "X", "That often (default: 10)", options.checkpoint_seconds);
  parser.option("--resume", "FILE", "Go on from a checkpoint of the same command", options.resume);
  parser.option("--folds", "N", "Also score the options by cross-validation", folds);
  parser.option("--test", "FILE", "Rows to score the finished model on", test_.data);
  parser.option("--test-labels", "FILE", "Their labels", test_.labels);
}

void TrainJob::check_usage() const {
  if (!data_.choice.target.empty() && !labels_.empty()) fail_for_targets();
  for (const ExampleFiles& files : {validation_, test_}) {
    if (files.data.empty() && !files.labels.empty()) {
      throw OptionError(files.option + "-labels needs " + files.option + " FILE");
    }
  }
}

std::vector<std::filesystem::path> TrainJob::inputs() const {
  return {path,       labels_,      validation_.data,  validation_.labels,
          test_.data, test_.labels, network_.net_file, network_.start};
}

Examples TrainJob::read(const Console& console) {
  if (options.method == Method::net)
    std::tie(options.shape, options.pixel_order) = std::tie(data_.shape, data_.pixel_order);
  network_.complete(options);
  options.checkpoint = path_for_rank(options.checkpoint, ranks());
  options.resume = path_for_rank(options.resume, ranks());
  Table table = data_.read(path, console).own();
  if (options.start) table = resized_with_note(table, options.start->features(), console);
  Examples examples = examples_in(table);
  if (data_.choice.target.empty() && !options.task && !options.start) {
    options.task = labels_.empty() && has_measurements(examples.targets) ? Task::regress : Task::classify;
    if (options.task == Task::classify) require_repeated_labels(examples.targets);
  }
  options.validation = read_like(examples, validation_, console);
  if (test_.data.empty()) check_text_options({examples.features});
  return examples;
}

std::optional<Examples> TrainJob::read_test(const Examples& examples, const Console& console) const {
  std::optional<Examples> test = read_like(examples, test_, console);
  if (!test) return test;
  check_text_options({examples.features, test->features});
  check_test(examples, *test, for_model());
  return test;
}

void TrainJob::check_text_options(std::vector<Table> tables) const {
  if (options.validation) tables.push_back(options.validation->features);
  data_.check_text_options(tables, !labels_.empty() || !validation_.labels.empty() || !test_.labels.empty());
}

TrainOptions TrainJob::for_model() const {
  TrainOptions own = options;
  if (folds && own.method == Method::knn) own.seed = 0;  // It only deals the folds.
  return own;
}

TrainOptions TrainJob::for_folds() const {
  TrainOptions own = options;
  own.checkpoint = own.resume = "";
  own.checkpoint_seconds = TrainOptions().checkpoint_seconds;
  return own;
}

Examples TrainJob::examples_in(const Table& table) {
  ColumnChoice choice = data_.choice;
  // What --where leaves of a text column, such as "train" in "split", is no category to learn from.
  for (const std::string& condition : data_.where) {
    const std::string column = condition.substr(0, condition.find('='));
    const bool is_text = ranks().sum(table.select_columns(find_columns(table, {column})).summarize()[0].numbers) == 0;
    if (is_text && choice.columns.empty() && std::ranges::count(data_.categorical, column) == 0)
      choice.ignore.push_back(column);
  }
  if (!weights_.empty()) {
    options.row_weights = table.select_columns(find_columns(table, {weights_}));
    choice.ignore.push_back(weights_);
  } else if (options.method == Method::net) {
    options.row_weights = table.own_weights();
  }
  const Table features =
      options.start ? find_features(table, choice, options.start->features()) : choose_features(table, choice);
  options.categorical = data_.categorical_among(table, features);
  if (options.method == Method::knn) {
    data_.check_shape(features);
    data_.check_pixel_order(table.is_planar());
  }
  return {features, targets_of(table)};
}

Table TrainJob::targets_of(const Table& table) const {
  if (!labels_.empty()) return read_labels(path_for_rank(labels_, ranks()), table, data_.text);
  if (!data_.choice.target.empty()) return table.select_columns(find_columns(table, data_.choice.target));
  if (const std::optional<Table> labels = table.own_labels()) return *labels;
  fail_for_targets();
}

std::optional<Examples> TrainJob::read_like(const Examples& examples, const ExampleFiles& files,
                                            const Console& console) const {
  if (files.data.empty()) return std::nullopt;
  const ColumnKeys features = column_keys(examples.features);
  return find_examples(resized_with_note(data_.read_other(files.data, "", console).own(), features, console), {},
                       features, column_keys(examples.targets), files.labels, files.option + "-labels", data_.text);
}

}  // namespace tandem::cli
