#include "tandem/model/train.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "model/cases.h"

namespace tandem {
namespace {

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

std::string network_text(const Coding& coding, const TrainOptions& options) {
  if (!options.net.empty()) return options.net;
  std::string text;
  for (const Index units : options.hidden.empty() ? std::vector<Index>{64, 64} : options.hidden) {
    text += fmt::format("dense({}) {} ", units, to_string(options.activation.value_or(Activation::tanh)));
  }
  return text + fmt::format("dense({})", coding.outputs());
}

std::unique_ptr<NetworkObjective> objective_for(const Cases& examples, const Model::State& model, double l2,
                                                const ProgressCallback& progress) {
  const Matrix targets = encode_targets(examples.targets, model);
  const Matrix inputs = examples.features.placed(model.coding.scaling, model.network(), progress);
  return std::make_unique<NetworkObjective>(model.network(), inputs, targets, LossOptions{model.loss, l2});
}

Training train_neighbors(const Examples& examples, const TrainOptions& options) {
  if (!options.hidden.empty() || options.activation || !options.net.empty() || options.loss || options.l2 != 0 ||
      options.solver != "auto" || options.learning_rate || options.batch_size || options.iterations ||
      options.target_loss || options.max_seconds || options.validation || options.validation_fraction ||
      options.patience || options.c || options.shape || options.pixel_order || options.shift != 0 || options.flip ||
      options.momentum || options.decay || options.newton != NewtonOptions()) {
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
  check_examples(examples.features, examples.targets);
  if (examples.features.cols() == 0 || examples.targets.cols() == 0) {
    fail<ShapeError>("training needs at least one column of features and one of targets");
  }
  if (takes_images(options)) return train_on_images({examples.features.table(), examples.targets}, options);
  if (options.pixel_order || options.shift != 0 || options.flip) {
    fail<OptionError>("a pixel order, shifts and flips are for networks with convolutions");
  }

  const Solver solver(options, false);
  const Coding coding = describe(examples, options);
  const bool needs_an_end = !options.iterations && !options.target_loss && examples.features.rows() >= 200;
  const auto [training, validation] = split(examples, coding, options, needs_an_end ? 0.1 : 0);
  const Index rows = training.features.rows();
  Model::State model{coding, loss_for(coding.task, options, Loss::cross_entropy),
                     start_network(network_text(coding, options), {1, 1, coding.inputs()}, coding,
                                   static_cast<double>(rows) * static_cast<double>(solver.max_iterations()), options)};

  const Scale scale = options.scale.value_or(examples.features.holds_images() ? Scale::image : Scale::standard);
  model.coding.scaling = training.features.fit(scale, options.progress);
  if (coding.task == Task::regress) {
    model.coding.target_scaling = fit_scaling(training.targets, scale == Scale::none ? scale : Scale::standard);
  }

  const auto objective = objective_for(training, model, penalty_for(options, rows), options.progress);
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
