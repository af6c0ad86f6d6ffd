#include "model/train/dataset.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/report.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/distributed/global_statistics.h"
#include "model/preprocess/labels.h"
#include "model/train/checkpoint.h"
#include "model/train/held_out.h"
#include "nn/fused/pass.h"
#include "nn/layers/description.h"
#include "tandem/io/internal/choose.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/compute.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

std::vector<std::string> checked_labels(const Table& targets, const ColumnSummary& summary, bool has_every_row,
                                        const Cluster& cluster) {
  if (summary.texts == 0 && summary.missing > 0) read_all(targets);  // Says where.
  std::vector<std::string> labels = find_labels(targets, cluster);
  const Index rows = cluster.sum(targets.rows());
  const Index count = std::ssize(labels);
  if (count == 0) fail<DataError>("{} has no rows", targets.source());
  if (count == 1) {
    fail<DataError>("{}: every row has the label {}, so there is nothing to learn", targets.source(),
                    in_quotes(labels.front()));
  }
  if (has_every_row && count > 100 && count > rows / 2) {
    fail<DataError>("{}: {} different labels in {} rows cannot be classes{}", targets.source(), count, rows,
                    summary.texts == 0 ? "; for numbers, pass --task regress" : "");
  }
  return labels;
}

std::vector<double> class_weights_for(const std::vector<Index>& codes, const std::vector<double>& weights,
                                      const Preprocessor& preprocessor, const TrainOptions& options) {
  std::vector<double> factors(preprocessor.labels.size(), 1);
  for (const auto& [label, weight] : options.class_weights) {
    const Index code = encode_labels(Table(std::vector{label}), preprocessor.labels)[0];
    if (code == unknown_label)
      fail<DataError>("there is a weight for the label {}, which no row has", in_quotes(label));
    if (!(weight >= 0 && std::isfinite(weight)))
      fail<OptionError>("a class's weight must be at least 0, not {:g}", weight);
    factors[code] = weight;
  }
  if (!options.balances_classes) return factors;
  if (!options.class_weights.empty()) fail<OptionError>("give either the classes' weights or have them balanced");
  std::vector<double> totals(factors.size());
  for (std::size_t row = 0; row < codes.size(); ++row) totals[codes[row]] += weights[row];
  totals = sum_values(options.compute.cluster, totals);
  const double each = std::accumulate(totals.begin(), totals.end(), 0.0) / static_cast<double>(totals.size());
  std::ranges::transform(totals, factors.begin(), [&](double total) { return total > 0 ? each / total : 0; });
  return factors;
}

std::vector<Index> known_labels(const Table& targets, const Preprocessor& preprocessor) {
  std::vector<Index> codes = encode_labels(targets, preprocessor.labels);
  if (const Index row = std::ranges::find(codes, unknown_label) - codes.begin(); row < targets.rows()) {
    fail<DataError>("{}: no training row has the label {}", targets.locate(row, 0), in_quotes(targets.text(row, 0)));
  }
  return codes;
}

bool has_whole_weights(const Dataset& examples, const Cluster& cluster) {
  return !is_true_anywhere(cluster, std::ranges::any_of(examples.weights, [](double w) { return w != std::floor(w); }));
}

double penalty_for(const TrainOptions& options, const Dataset& examples) {
  if (!options.c) return options.l2;
  if (!(*options.c > 0)) fail<OptionError>("C must be a positive number or inf, not {:g}", *options.c);
  if (options.l2 != 0) fail<OptionError>("give either l2 or C");
  const Index rows = options.compute.cluster.sum(examples.features.rows());
  const Index batch = resumes_under_first_rules(options) ? rows : options.penalty_rows.value_or(rows);
  const double share = static_cast<double>(std::min(rows, batch)) / static_cast<double>(rows);
  return 1 / (*options.c * share * counted_rows(examples, options.compute.cluster));
}

using SortKey = std::pair<std::vector<std::uint64_t>, std::vector<std::string>>;

// The values in rising order come first, so that the order of the columns decides only ties. Text comes last.
SortKey sort_key(const Table& table, Index row) {
  const std::vector<double> values = table.read_or_nan(row, row + 1).to_vector<double>();
  std::vector<std::uint64_t> bits(2 * values.size());
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = std::bit_cast<std::uint64_t>(values[i % values.size()]);
  std::ranges::sort(std::span(bits).first(values.size()));
  std::vector<std::string> texts;
  for (Index col = 0; col < table.cols(); ++col) {
    if (std::isnan(values[col])) texts.push_back(table.text(row, col));
  }
  return {std::move(bits), std::move(texts)};
}

// On a few rows, a solver magnifies the rounding of its sums. This makes those sums the same in any order of the rows.
Dataset repeated_and_sorted(const Dataset& examples, const ProgressCallback& progress) {
  const Table table = Table::join({examples.features.table(), examples.targets});
  std::vector<Index> rows;
  for (Index row = 0; row < table.rows(); ++row) {
    rows.insert(rows.end(), examples.weights.empty() ? 1 : static_cast<std::size_t>(examples.weights[row]), row);
  }
  // A row whose weight is zero is never looked at.
  std::vector<SortKey> keys(table.rows());
  const Index rows_per_report = std::max<Index>(1, (1 << 20) / table.cols());
  for (Index done = 0; const Index row : rows) {
    if (keys[row].first.empty()) keys[row] = sort_key(table, row);
    if (++done % rows_per_report == 0) report(progress, "sorting", done, std::ssize(rows));
  }
  std::ranges::stable_sort(rows, [&](Index a, Index b) { return keys[a] < keys[b]; });
  return {examples.features.select_rows(rows), examples.targets.select_rows(rows)};
}

}  // namespace

Dataset Dataset::select_rows(const std::vector<Index>& rows) const {
  Dataset chosen{features.select_rows(rows), targets.select_rows(rows)};
  for (std::size_t i = 0; i < rows.size() && !weights.empty(); ++i) chosen.weights.push_back(weights[rows[i]]);
  return chosen;
}

Dataset Dataset::slice(Index begin, Index end) const {
  Dataset part{features.slice(begin, end), targets.slice(begin, end)};
  if (!weights.empty()) part.weights.assign(weights.begin() + begin, weights.begin() + end);
  return part;
}

double counted_rows(const Dataset& examples, const Cluster& cluster) {
  const Index rows = examples.features.rows();
  return sum_values(cluster, {has_whole_weights(examples, cluster) ? counted_rows(examples.weights, rows)
                                                                   : static_cast<double>(rows)})[0];
}

Preprocessor describe(const Dataset& examples, const TrainOptions& options) {
  if (options.start) return state_of(*options.start).preprocessor;
  const Table& shown = options.labels_from ? *options.labels_from : examples.targets;
  const ColumnSummary target = summarize_all(shown, options.compute.cluster).at(0);
  // A column that mixes numbers and text is more often a mistake than labels, and regression says where.
  const Task task = options.task.value_or(target.numbers == 0 ? Task::classify : Task::regress);
  if (options.labels_from && task != Task::classify) fail<OptionError>("rows that show the labels are for classifying");
  Preprocessor preprocessor{task, examples.features.keys(), column_keys(examples.targets)};
  if (task == Task::classify)
    preprocessor.labels = checked_labels(shown, target, !options.labels_from, options.compute.cluster);
  return preprocessor;
}

Dataset weighted(Dataset examples, const Preprocessor& preprocessor, const TrainOptions& options) {
  std::vector<double>& weights = examples.weights;
  if (options.balances_classes || !options.class_weights.empty()) {
    if (preprocessor.task != Task::classify) fail<OptionError>("class weights are for classifying");
    const std::vector<Index> codes = known_labels(examples.targets, preprocessor);
    weights.resize(codes.size(), 1);
    const std::vector<double> factors = class_weights_for(codes, weights, preprocessor, options);
    for (std::size_t row = 0; row < codes.size(); ++row) weights[row] *= factors[codes[row]];
  }
  const Cluster& cluster = options.compute.cluster;
  const double counted = counted_rows(examples, cluster);
  if (counted == 0) fail<DataError>("every row's weight is zero");
  const bool is_tiny = counted < 200 && !examples.features.is_on_gpu();
  if (options.solver == "auto" && is_tiny && has_whole_weights(examples, cluster))
    return repeated_and_sorted(examples, options.progress);
  if (std::ranges::count(weights, 0) == 0) return examples;
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(weights); ++row) {
    if (weights[row] > 0) rows.push_back(row);
  }
  return examples.select_rows(rows);
}

Split split(const Dataset& examples, const Preprocessor& preprocessor, const TrainOptions& options) {
  const Cluster& cluster = options.compute.cluster;
  if (options.validation) {
    const Examples matched =
        without_missing(preprocessor.match(*options.validation, cluster), options.missing, cluster);
    return {examples, weighted({Features(preprocessor.encoding.apply(matched.features)), matched.targets}, preprocessor,
                               options)};
  }
  const double fraction = options.validation_fraction.value_or(0);
  if (fraction == 0) return {examples};
  const bool is_by_class = preprocessor.task == Task::classify && !resumes_under_first_rules(options);
  const std::vector<bool> is_held = rows_to_hold_out(
      is_by_class ? known_labels(examples.targets, preprocessor) : std::vector<Index>(examples.targets.rows()),
      is_by_class ? preprocessor.outputs() : 1, fraction, options.seed, cluster);
  std::vector<Index> kept;
  std::vector<Index> held;
  for (Index row = 0; row < examples.features.rows(); ++row) (is_held[row] ? held : kept).push_back(row);
  if (cluster.sum(std::ssize(held)) == 0) {
    fail<DataError>("{} has only one row{}, so none can be held out", examples.features.source(),
                    is_by_class ? " of each class" : "");
  }
  return {examples.select_rows(kept), examples.select_rows(held)};
}

Matrix encode_targets(const Table& targets, const ModelState& model) {
  const Preprocessor& preprocessor = model.preprocessor;
  if (preprocessor.task == Task::regress)
    return read_all(*scaled(targets, preprocessor.target_scaling, model.network().dtype()));
  const Matrix column = Matrix(targets.rows(), 1, known_labels(targets, preprocessor)).to(model.network().dtype());
  return one_hot(column, preprocessor.outputs());
}

Loss loss_for(Task task, const TrainOptions& options, Loss for_classes) {
  if (options.huber_delta && options.loss != Loss::huber) fail<OptionError>("a delta is for the loss huber");
  if (options.start && !options.loss) return state_of(*options.start).loss;
  if (task == Task::classify) return options.loss.value_or(for_classes);
  if (options.loss == Loss::cross_entropy) {
    fail<OptionError>("cross-entropy is for classifying; if the targets are classes, pass --task classify");
  }
  return options.loss.value_or(Loss::squared);
}

LossOptions loss_options(const Dataset& examples, Loss loss, const TrainOptions& options) {
  return {.loss = loss, .l2 = penalty_for(options, examples), .huber_delta = options.huber_delta.value_or(1)};
}

Ensemble start_network(const std::string& text, const ImageShape& input, const Preprocessor& preprocessor,
                       double passes, Index resident_rows, const TrainOptions& options) {
  // A multiply-add for each weight going forward, and two going back.
  const double operations = 6 * parse_layers(text, input).multiply_adds() * passes *
                            static_cast<double>(networks_to_train(options)) / options.compute.cluster.size();
  const Dtype dtype = options.compute.dtype.value_or(options.start ? options.start->dtype() : Dtype::float32);
  const std::size_t bytes = resident_rows * (input.size() + preprocessor.outputs()) * size_of(dtype);
  Network network(text, input, dtype, open_device(options.compute, dtype, operations, bytes));
  if (network.outputs() != preprocessor.outputs()) {
    fail<OptionError>("the net has {}, but the data have {}; end it with dense({})",
                      counted(network.outputs(), "output"),
                      counted(preprocessor.outputs(), preprocessor.task == Task::classify ? "label" : "target"),
                      preprocessor.outputs());
  }
  return Ensemble({network});
}

}  // namespace tandem
