#include "tandem/model/train.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/random.h"
#include "io/text.h"
#include "model/labels.h"
#include "model/solver.h"
#include "model/state.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Examples whose features may be on a GPU.
struct Cases {
  Features features;
  Table targets;
};

void check(const TrainOptions& options) {
  const IndexOptions& index = options.index;
  if (options.k || options.weights || index.metric != Metric::euclidean || !index.box.empty() ||
      index.algorithm != NeighborAlgorithm::automatic) {
    fail<OptionError>("k, the neighbours' weights, a metric and a search algorithm are for the method knn");
  }
  if (!options.net.empty() && (!options.hidden.empty() || options.activation)) {
    fail<OptionError>("give either the whole net, or hidden layers and their activation");
  }
  if (std::ranges::any_of(options.hidden, [](Index units) { return units < 1; })) {
    fail<OptionError>("a hidden layer has at least one unit");
  }
  const double fraction = options.validation_fraction.value_or(0);
  if (std::isnan(fraction) || fraction < 0 || fraction >= 1) {
    fail<OptionError>("the validation fraction must be at least 0 and below 1, not {}", fraction);
  }
  if (options.validation && options.validation_fraction) {
    fail<OptionError>("give either validation data or a validation fraction");
  }
}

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

// All but the scaling, which must not see the rows that are held out.
Coding describe(const Cases& examples, const TrainOptions& options) {
  const ColumnSummary target = examples.targets.summarize().at(0);
  // A column that mixes numbers and text is more often a mistake than labels, and regression says where.
  const Task task = options.task.value_or(target.numbers == 0 ? Task::classify : Task::regress);
  Coding coding{task, examples.features.keys(), column_keys(examples.targets)};
  if (task == Task::classify) coding.labels = checked_labels(examples.targets, target);
  return coding;
}

std::string network_text(const Coding& coding, const TrainOptions& options) {
  if (!options.net.empty()) return options.net;
  std::string text;
  for (const Index units : options.hidden.empty() ? std::vector<Index>{64, 64} : options.hidden) {
    text += fmt::format("dense({}) {} ", units, to_string(options.activation.value_or(Activation::tanh)));
  }
  return text + fmt::format("dense({})", coding.outputs());
}

Loss loss_for(Task task, const TrainOptions& options) {
  if (task == Task::classify) return options.loss.value_or(Loss::cross_entropy);
  if (options.loss == Loss::cross_entropy) {
    fail<OptionError>("cross-entropy is for classifying; if the targets are classes, pass --task classify");
  }
  return Loss::squared;
}

struct Split {
  Cases training;
  std::optional<Cases> validation;
};

Split split(const Cases& examples, const Coding& coding, const TrainOptions& options) {
  if (options.validation) {
    const Examples matched = coding.match(*options.validation);
    return {examples, Cases{Features(matched.features), matched.targets}};
  }
  const Index rows = examples.features.rows();
  const bool needs_an_end = !options.iterations && !options.target_loss && rows >= 200;
  const double fraction = options.validation_fraction.value_or(needs_an_end ? 0.1 : 0);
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
  if (coding.task == Task::regress) return Features(targets).placed(coding.target_scaling, model.network(), {});
  const std::vector<Index> codes = encode_labels(targets, coding.labels);
  if (const Index row = std::ranges::find(codes, unknown_label) - codes.begin(); row < targets.rows()) {
    fail<DataError>("{}: no training row has the label {}", targets.locate(row, 0), in_quotes(targets.text(row, 0)));
  }
  const Matrix column = Matrix(targets.rows(), 1, codes).to(model.network().dtype()).to(model.network().device());
  return one_hot(column, coding.outputs());
}

std::unique_ptr<NetworkObjective> objective_for(const Cases& examples, const Model::State& model, double l2,
                                                const ProgressCallback& progress) {
  const Matrix targets = encode_targets(examples.targets, model);
  const Matrix inputs = examples.features.placed(model.coding.scaling, model.network(), progress);
  return std::make_unique<NetworkObjective>(model.network(), inputs, targets, LossOptions{model.loss, l2});
}

Network start_network(const Coding& coding, Index rows, const Solver& solver, const TrainOptions& options) {
  const std::string text = network_text(coding, options);
  // A multiply-add for each weight going forward, and two going back.
  const double operations = 6 * static_cast<double>(count_parameters(text, coding.inputs())) *
                            static_cast<double>(rows) * static_cast<double>(solver.max_iterations());
  const Dtype dtype = options.compute.dtype.value_or(Dtype::float32);
  Network network(text, coding.inputs(), dtype, open_device(options.compute, dtype, operations));
  if (network.outputs() != coding.outputs()) {
    fail<OptionError>("the net has {}, but the data have {}; end it with dense({})",
                      counted(network.outputs(), "output"),
                      counted(coding.outputs(), coding.task == Task::classify ? "label" : "target"), coding.outputs());
  }
  network.initialize(options.seed);
  return network;
}

Training train_neighbors(const Examples& examples, const TrainOptions& options) {
  if (!options.hidden.empty() || options.activation || !options.net.empty() || options.loss || options.l2 != 0 ||
      options.solver != "auto" || options.learning_rate || options.batch_size || options.iterations ||
      options.target_loss || options.max_seconds || options.validation || options.validation_fraction ||
      options.patience) {
    fail<OptionError>("knn has no layers, solver, stopping or validation; those are for the method net");
  }
  const auto& [features, targets] = examples;
  check_examples(Features(features), targets);
  if (targets.cols() == 0) fail<ShapeError>("training needs a column of targets");
  const Stopwatch watch;
  const Task task = describe({Features(features), targets}, options).task;
  const Metric metric = options.index.metric;
  const bool keeps_units = metric == Metric::haversine || metric == Metric::cosine || !options.index.box.empty();
  const Scale scale = options.scale.value_or(keeps_units               ? Scale::none
                                             : features.holds_images() ? Scale::image
                                                                       : Scale::standard);
  const Index k = options.k.value_or(std::min<Index>(10, features.rows()));
  IndexOptions building = options.index;
  building.progress = options.progress;
  const SavedIndex saved = index_features(features, scale, building, options.compute, features.select_rows({}), k);
  return {neighbor_model(saved, targets, task, k, options.weights.value_or(Weights::uniform)),
          "",
          features.rows(),
          0,
          {.seconds = watch.seconds()}};
}

Training train_on(const Cases& examples, const TrainOptions& options) {
  check(options);
  const Solver solver(options);
  check_examples(examples.features, examples.targets);
  if (examples.features.cols() == 0 || examples.targets.cols() == 0) {
    fail<ShapeError>("training needs at least one column of features and one of targets");
  }

  const Coding coding = describe(examples, options);
  const auto [training, validation] = split(examples, coding, options);
  Model::State model{coding, loss_for(coding.task, options),
                     start_network(coding, training.features.rows(), solver, options)};

  const Scale scale = options.scale.value_or(examples.features.holds_images() ? Scale::image : Scale::standard);
  model.coding.scaling = training.features.fit(scale, options.progress);
  if (coding.task == Task::regress) {
    model.coding.target_scaling = fit_scaling(training.targets, scale == Scale::none ? scale : Scale::standard);
  }

  const auto objective = objective_for(training, model, options.l2, options.progress);
  const auto held_out = validation ? objective_for(*validation, model, 0, options.progress) : nullptr;
  Summary summary = solver.run(*objective, held_out.get(), model.network().parameters());
  return {Model(std::move(model)), solver.name(), objective->rows(), held_out ? held_out->rows() : 0,
          std::move(summary)};
}

}  // namespace

Training train(const Examples& examples, const TrainOptions& options) {
  if (options.method == Method::knn) return train_neighbors(examples, options);
  return train_on({Features(examples.features), examples.targets}, options);
}

Training train(const Matrix& features, const Table& targets, const TrainOptions& options) {
  if (options.method == Method::knn) return train_neighbors({Table(features), targets}, options);
  return train_on({Features(features), targets}, options);
}

}  // namespace tandem
