#include "model/cases.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/random.h"
#include "io/text.h"
#include "model/labels.h"
#include "nn/description.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

std::vector<std::string> checked_labels(const Table& targets, const ColumnSummary& summary) {
  if (summary.texts == 0 && summary.missing > 0) read_all(targets);  // Says where.
  std::vector<std::string> labels = find_labels(targets);
  const Index count = std::ssize(labels);
  if (count < 2) {
    fail<DataError>("{}: every row has the label {}, so there is nothing to learn", targets.source(),
                    in_quotes(labels.front()));
  }
  if (count > 100 && count > targets.rows() / 2) {
    fail<DataError>("{}: {} different labels in {} rows cannot be classes{}", targets.source(), count, targets.rows(),
                    summary.texts == 0 ? "; for numbers, pass --task regress" : "");
  }
  return labels;
}

}  // namespace

Coding describe(const Cases& examples, const TrainOptions& options) {
  const ColumnSummary target = examples.targets.summarize().at(0);
  // A column that mixes numbers and text is more often a mistake than labels, and regression says where.
  const Task task = options.task.value_or(target.numbers == 0 ? Task::classify : Task::regress);
  Coding coding{task, examples.features.keys(), column_keys(examples.targets)};
  if (task == Task::classify) coding.labels = checked_labels(examples.targets, target);
  return coding;
}

Split split(const Cases& examples, const Coding& coding, const TrainOptions& options, double fraction) {
  if (options.validation) {
    const Examples matched = coding.match(*options.validation);
    return {examples, Cases{Features(matched.features), matched.targets}};
  }
  const Index rows = examples.features.rows();
  fraction = options.validation_fraction.value_or(fraction);
  if (fraction == 0) return {examples};
  if (rows < 2) fail<DataError>("{} has only one row, so none can be held out", examples.features.source());

  // At random, since files are often sorted by their target.
  const std::vector<Index> order = Random(options.seed).permutation(rows);
  const auto take = [&](Index begin, Index end) {
    std::vector<Index> chosen(order.begin() + begin, order.begin() + end);
    std::ranges::sort(chosen);
    return Cases{examples.features.select_rows(chosen), examples.targets.select_rows(chosen)};
  };
  const Index held = std::clamp<Index>(std::llround(fraction * static_cast<double>(rows)), 1, rows - 1);
  return {take(held, rows), take(0, held)};
}

Matrix encode_targets(const Table& targets, const Model::State& model) {
  const Coding& coding = model.coding;
  if (coding.task == Task::regress) return read_all(*scaled(targets, coding.target_scaling, model.network().dtype()));
  const std::vector<Index> codes = encode_labels(targets, coding.labels);
  if (const Index row = std::ranges::find(codes, unknown_label) - codes.begin(); row < targets.rows()) {
    fail<DataError>("{}: no training row has the label {}", targets.locate(row, 0), in_quotes(targets.text(row, 0)));
  }
  const Matrix column = Matrix(targets.rows(), 1, codes).to(model.network().dtype());
  return one_hot(column, coding.outputs());
}

Loss loss_for(Task task, const TrainOptions& options, Loss for_classes) {
  if (task == Task::classify) return options.loss.value_or(for_classes);
  if (options.loss == Loss::cross_entropy) {
    fail<OptionError>("cross-entropy is for classifying; if the targets are classes, pass --task classify");
  }
  return Loss::squared;
}

double penalty_for(const TrainOptions& options, Index rows) {
  if (!options.c) return options.l2;
  if (!(*options.c > 0)) fail<OptionError>("C must be a positive number or inf, not {:g}", *options.c);
  if (options.l2 != 0) fail<OptionError>("give either l2 or C");
  return 1 / (*options.c * static_cast<double>(rows));
}

Network start_network(const std::string& text, const ImageShape& input, const Coding& coding, double passes,
                      const TrainOptions& options) {
  // A multiply-add for each weight going forward, and two going back.
  const double operations = 6 * parse_layers(text, input).multiply_adds() * passes;
  const Dtype dtype = options.compute.dtype.value_or(Dtype::float32);
  Network network(text, input, dtype, open_device(options.compute, dtype, operations));
  if (network.outputs() != coding.outputs()) {
    fail<OptionError>("the net has {}, but the data have {}; end it with dense({})",
                      counted(network.outputs(), "output"),
                      counted(coding.outputs(), coding.task == Task::classify ? "label" : "target"), coding.outputs());
  }
  network.initialize(options.seed);
  return network;
}

}  // namespace tandem
