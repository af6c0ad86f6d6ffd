#include "tandem/model/train.h"

#include <algorithm>
#include <cmath>

#include "cluster/collectives.h"
#include "core/fail.h"
#include "core/stopwatch.h"
#include "io/agreed.h"
#include "model/defaults.h"
#include "model/lesson.h"
#include "model/problem.h"
#include "tandem/core/profile.h"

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
  for (const Index count : {options.ensemble.value_or(1), options.restarts}) {
    if (count < 1 || count > 10'000)
      fail<OptionError>("an ensemble or restarts take 1 to 10000 networks, not {}", count);
  }
  if (options.start && (!options.net.empty() || !options.hidden.empty() || options.activation || options.initializer ||
                        options.ensemble || options.restarts > 1 || !options.categorical.empty())) {
    fail<OptionError>("a model to start from settles the layers, the ensemble, the categories and the start weights");
  }
}

Training train_neighbors(const Examples& examples, const TrainOptions& options) {
  if (!options.hidden.empty() || options.activation || !options.net.empty() || options.loss || options.l2 != 0 ||
      options.solver != "auto" || options.learning_rate || options.batch_size || options.iterations ||
      options.target_loss || options.max_seconds || options.validation || options.validation_fraction ||
      options.patience || options.c || options.shape || options.pixel_order || options.shift != 0 || options.flip ||
      options.momentum || options.decay || options.newton != NewtonOptions() || options.bayesian || options.anneal ||
      options.huber_delta || options.initializer || options.stagnation || options.ensemble || options.restarts != 1 ||
      options.start || !options.checkpoint.empty() || !options.resume.empty()) {
    fail<OptionError>("knn has no layers, solver, stopping or validation; those are for the method net");
  }
  if (options.row_weights || options.balances_classes || !options.class_weights.empty() ||
      options.missing == Missing::fill) {
    fail<OptionError>("weights of rows or classes, and filling, are for the method net");
  }
  if (options.compute.cluster.size() > 1) {
    fail<OptionError>(
        "a knn model holds all of its rows, so one process trains it; ranks can share `tandem neighbors`");
  }
  check_examples(Features(examples.features), examples.targets);
  const auto [features, targets] = without_missing(examples, options.missing);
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
  const SavedIndex saved = index_with_categories(features, options.categorical, scale, building, options.compute,
                                                 features.select_rows({}), k);
  return {neighbor_model(saved, targets, task, k, options.weights.value_or(Weights::uniform)),
          "",
          features.rows(),
          0,
          {.seconds = watch.seconds()},
          false,
          0,
          examples.features.rows() - features.rows()};
}

void fit_scalings(const Cases& training, const TrainOptions& options, Coding& coding) {
  const ProfilePhase phase("fit_scaling");
  const bool holds_images = training.features.holds_images(options.compute.cluster);
  const Scale scale = options.scale.value_or(holds_images ? Scale::image : Scale::standard);
  coding.scaling = training.features.fit(scale, training.weights, options.progress, options.compute.cluster);
  coding.encoding.leave_categories_undivided(coding.scaling);
  if (coding.task != Task::regress) return;
  coding.target_scaling = fit_weighted_scaling(
      training.targets, training.weights, scale == Scale::none ? scale : Scale::standard, {}, options.compute.cluster);
}

Training train_on_table(const Cases& given, const TrainOptions& asked, const Fit& fit) {
  if (asked.pixel_order || asked.shift != 0 || asked.flip) {
    fail<OptionError>("a pixel order, shifts and flips are for networks with convolutions");
  }
  const Cluster& cluster = asked.compute.cluster;
  Coding coding = describe(given, asked);
  Cases examples = weighted(given, coding, asked);
  if (!asked.start &&
      (!examples.features.is_on_gpu() || !asked.categorical.empty() || asked.missing == Missing::fill)) {
    const Table own = examples.features.table();
    coding.encoding = find_encoding(asked.categories_from.value_or(own), asked.categorical, cluster);
    if (asked.missing == Missing::fill) coding.encoding.fills = means_of_present(own, coding.encoding, cluster);
  }
  const Index filled = coding.encoding.fills.empty() ? 0 : cluster.sum(count_missing(examples.features.table()));
  if (!coding.encoding.is_plain()) examples.features = Features(coding.encoding.apply(examples.features.table()));

  TrainOptions options = with_defaults(asked, examples, coding);
  Checkpoint checkpoint(options);
  const Solver solver(options, false);
  const Split cases = split(examples, coding, options);
  const Index rows = cluster.sum(cases.training.features.rows());
  const double passes =
      static_cast<double>(rows) * static_cast<double>(solver.max_iterations()) * (solver.name() == "lm" ? 100 : 1);
  Model::State model{
      coding, loss_for(coding.task, options, Loss::cross_entropy),
      start_network(network_text(options, coding.outputs()), {1, 1, coding.inputs()}, coding, passes, options),
      asked.start ? asked.start->reports_spread() : asked.ensemble.value_or(1) > 1};
  if (!options.start) fit_scalings(cases.training, options, model.coding);

  const auto make_objective = [&](const Network& network, const Cases& own, const LossOptions& loss,
                                  const ProgressCallback& progress) {
    const Matrix targets = encode_targets(own.targets, model);
    return std::make_unique<NetworkObjective>(network, own.features.placed(model.coding.scaling, network, progress),
                                              targets, loss);
  };
  const Lesson lesson{cases, loss_options(cases.training, model.loss, options), false, make_objective,
                      asks_for_independent_runs(asked)};
  const Summary summary = fit(solver, lesson, options, checkpoint, model);
  return {.model = Model(std::move(model)),
          .solver = solver.name(),
          .rows = rows,
          .validation_rows = cases.validation ? cluster.sum(cases.validation->features.rows()) : 0,
          .summary = summary,
          .l2 = summary.l2.value_or(lesson.loss.l2),
          .filled_cells = filled};
}

std::vector<double> read_weights(const Table& column) {
  if (column.cols() != 1) fail<ShapeError>("the rows' weights are one column, not {}", column.cols());
  std::vector<double> weights = read_all(column).to_vector<double>();
  if (const Index row = std::ranges::min_element(weights) - weights.begin(); !weights.empty() && weights[row] < 0) {
    fail<DataError>("{}: a weight cannot be negative", column.locate(row, 0));
  }
  return weights;
}

Training train_on(Cases examples, const TrainOptions& options, const Fit& fit = train_members) {
  const Cluster& cluster = options.compute.cluster;
  check(options);
  check_examples(examples.features, examples.targets, cluster);
  if (cluster.size() > 1) {
    // Where a rank's rows lie must not change the steps that it takes.
    examples.features = Features(examples.features.table());
    require_same_columns(examples.features.table(), cluster);
    require_same_columns(examples.targets, cluster);
  }
  if (examples.features.cols() == 0 || examples.targets.cols() == 0) {
    fail<ShapeError>("training needs at least one column of features and one of targets");
  }
  if (options.start && !examples.features.is_on_gpu()) {
    const Examples matched =
        options.start->state().coding.match({examples.features.table(), examples.targets}, cluster);
    examples = {Features(matched.features), matched.targets};
  }
  const Index all_rows = examples.features.rows();
  std::optional<Table> weights = options.row_weights;
  if (weights && weights->rows() != all_rows)
    fail<ShapeError>("there are {} weights for {} rows", weights->rows(), all_rows);
  if (options.missing != Missing::refuse) {
    const Table needed = weights ? Table::join({examples.targets, *weights}) : examples.targets;
    const std::vector<Index> rows = rows_to_use({examples.features.table(), needed}, options.missing, cluster);
    examples = examples.select_rows(rows);
    if (weights) weights = weights->select_rows(rows);
  }
  if (weights) examples.weights = read_weights(*weights);

  Training training =
      takes_images(options) ? train_on_images(examples, options, fit) : train_on_table(examples, options, fit);
  training.dropped_rows = cluster.sum(all_rows - examples.features.rows());
  return training;
}

}  // namespace

void with_problem(const Examples& examples, const TrainOptions& options,
                  const std::function<void(const Problem&)>& use) {
  train_on(
      {Features(examples.features), examples.targets}, options,
      [&](const Solver& solver, const Lesson& lesson, const TrainOptions& chosen, Checkpoint&, Model::State& model) {
        const Network& network = model.network();
        const LoadedLesson loaded(lesson, network, chosen.progress);
        network.parameters().copy_from(start_weights(network, chosen).row(0));
        double input_size = 1;
        if (model.coding.scaling.scale == Scale::none) {
          for (const ColumnSummary& column : examples.features.summarize()) {
            input_size = std::max({input_size, -column.min, column.max});
          }
        }
        use({solver, loaded.training(), network, model.loss, input_size});
        return Summary();
      });
}

Training train(const Examples& examples, const TrainOptions& options) {
  const ProfilePhase phase("train");
  if (options.method == Method::knn) return train_neighbors(examples, options);
  return together(options.compute.cluster,
                  [&] { return train_on({Features(examples.features), examples.targets}, options); });
}

Training train(const Matrix& features, const Table& targets, const TrainOptions& options) {
  const ProfilePhase phase("train");
  if (options.method == Method::knn) return train_neighbors({Table(features), targets}, options);
  return together(options.compute.cluster, [&] { return train_on({Features(features), targets}, options); });
}

}  // namespace tandem
