#include "tandem/model/internal/train.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/distributed/global_statistics.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/labels.h"
#include "model/preprocess/pixels.h"
#include "model/preprocess/sparse_limits.h"
#include "model/train/auto_policy.h"
#include "model/train/option_table.h"
#include "model/train/diagnosis.h"
#include "model/train/problem.h"
#include "model/train/running_moments.h"
#include "model/train/training_problem.h"
#include "tandem/core/internal/warning.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

Training train_neighbors(const Examples& examples, const TrainOptions& options) {
  check_options(options);
  require_dense_enough_to_search(examples.features, {});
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
  const SavedIndex saved =
      index_table(features, options.categorical, scale, building, options.compute, features.select_rows({}), k);
  return {neighbor_model(saved, targets, task, k, options.weights.value_or(Weights::uniform)),
          "",
          features.rows(),
          0,
          {.seconds = watch.seconds()},
          false,
          0,
          examples.features.rows() - features.rows()};
}

void fit_scalings(const Dataset& training, const TrainOptions& options, Preprocessor& preprocessor) {
  const ProfilePhase phase("fit_scaling");
  const bool holds_images = training.features.holds_images(options.compute.cluster);
  const Scale scale = options.scale.value_or(holds_images ? Scale::image : Scale::standard);
  preprocessor.scaling = training.features.fit(scale, training.weights, options.progress, options.compute.cluster);
  preprocessor.encoding.leave_categories_undivided(preprocessor.scaling);
  if (preprocessor.task != Task::regress) return;
  preprocessor.target_scaling = fit_target_scaling(training.targets, training.weights, scale, options.compute.cluster);
}

// Without the fills, unless they are those of the model to start from.
Encoding encoding_for(const Dataset& examples, const TrainOptions& options) {
  if (options.start) return state_of(*options.start).preprocessor.encoding;
  if (examples.features.is_on_gpu() && options.categorical.empty()) return {};
  const Table rows = options.categories_from ? *options.categories_from : examples.features.table();
  return find_encoding(rows, options.categorical, options.compute.cluster);
}

Dataset encoded(Dataset examples, const Encoding& encoding) {
  if (!encoding.is_plain()) examples.features = Features(encoding.apply(examples.features.table()));
  return examples;
}

Training train_on_table(const Dataset& given, const TrainOptions& asked, const Fit& fit) {
  if (asked.pixel_order || asked.shift != 0 || asked.flip) {
    fail<OptionError>("a pixel order, shifts and flips are for networks with convolutions");
  }
  const Cluster& cluster = asked.compute.cluster;
  Preprocessor preprocessor = describe(given, asked);
  const Dataset raw = weighted(given, preprocessor, asked);
  preprocessor.encoding = encoding_for(raw, asked);
  const bool fits_fills = asked.missing == Missing::fill && preprocessor.encoding.fills.empty();
  const auto fit_fills = [&](const Dataset& rows) {
    preprocessor.encoding.fills = SeenRows(rows.features.table(), preprocessor.encoding, rows.weights, cluster).means();
  };
  const bool fills_from_every_row = resumes_under_first_rules(asked);
  if (fits_fills) fit_fills(fills_from_every_row ? Dataset{raw.features, raw.targets} : raw);
  TrainingMemory memory = follow_batches(raw, asked, preprocessor);
  const Index filled = preprocessor.encoding.fills.empty() ? 0 : cluster.sum(count_missing(raw.features.table()));
  Dataset examples = encoded(raw, preprocessor.encoding);

  TrainOptions options = with_defaults(asked, examples, preprocessor);
  // Only the defaults tell whether rows are held out, and the fills must not see those.
  if (fits_fills && !fills_from_every_row && options.validation_fraction > 0) {
    fit_fills(split(raw, preprocessor, options).training);
    examples = encoded(raw, preprocessor.encoding);
  }
  Checkpoint checkpoint(options);
  const Solver solver(options, false);
  const Split cases = split(examples, preprocessor, options);
  const Index rows = cluster.sum(cases.training.features.rows());
  const double passes =
      static_cast<double>(rows) * static_cast<double>(solver.max_iterations()) * (solver.name() == "lm" ? 100 : 1);
  const Index held_rows = cases.training.features.rows() + (cases.validation ? cases.validation->features.rows() : 0);
  ModelState model{preprocessor, loss_for(preprocessor.task, options, Loss::cross_entropy),
                   start_network(network_text(options, preprocessor.outputs()), {1, 1, preprocessor.inputs()},
                                 preprocessor, passes, held_rows, options),
                   asked.start ? asked.start->reports_spread() : asked.ensemble.value_or(1) > 1};
  if (!options.start) fit_scalings(cases.training, options, model.preprocessor);

  const auto make_objective = [&](const Network& network, const Dataset& own, const LossOptions& loss,
                                  const ProgressCallback& progress) {
    const Matrix targets = encode_targets(own.targets, model);
    return std::make_unique<NetworkObjective>(
        network, own.features.placed(model.preprocessor.scaling, network, progress), targets, loss);
  };
  const TrainingProblem lesson{cases, loss_options(cases.training, model.loss, options), false, make_objective,
                               asks_for_independent_runs(asked)};
  const Summary summary = fit(solver, lesson, options, checkpoint, model, memory);
  return {.model = Model(std::move(model)),
          .solver = solver.name(),
          .rows = rows,
          .validation_rows = cases.validation ? cluster.sum(cases.validation->features.rows()) : 0,
          .summary = summary,
          .l2 = summary.l2.value_or(lesson.loss.l2),
          .filled_cells = filled,
          .memory = std::move(memory)};
}

std::vector<double> read_weights(const Table& column) {
  if (column.cols() != 1) fail<ShapeError>("the rows' weights are one column, not {}", column.cols());
  std::vector<double> weights = read_all(column).to_vector<double>();
  if (const Index row = std::ranges::min_element(weights) - weights.begin(); !weights.empty() && weights[row] < 0) {
    fail<DataError>("{}: a weight cannot be negative", column.locate(row, 0));
  }
  return weights;
}

// With the columns of the model to start from, the rows that the treatment of missing values leaves, and their weights.
Dataset usable_cases(Dataset examples, const TrainOptions& options) {
  const Cluster& cluster = options.compute.cluster;
  check_examples(examples.features, examples.targets, cluster);
  if (cluster.size() > 1) {
    // Where a rank's rows lie must not change the steps that it takes.
    examples.features = Features(examples.features.table());
    require_same_columns(examples.features.table(), cluster);
    require_same_columns(examples.targets, cluster);
  }
  if (options.method == Method::knn) {
    require_dense_enough_to_search(examples.features.table(), cluster);
  } else if (!options.start && !examples.features.is_on_gpu()) {
    require_dense_enough_to_train(examples.features.table(), cluster);
  }
  if (examples.features.cols() == 0 || examples.targets.cols() == 0) {
    fail<ShapeError>("training needs at least one column of features and one of targets");
  }
  if (options.start && !examples.features.is_on_gpu()) {
    const Examples matched =
        state_of(*options.start).preprocessor.match({examples.features.table(), examples.targets}, cluster);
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
  return examples;
}

Training train_on(const Dataset& given, const TrainOptions& asked, const Fit& fit = train_members) {
  check_options(asked);
  const TrainOptions options = with_defaults_of_kind(asked);
  const Dataset examples = usable_cases(given, options);
  Training training =
      takes_images(options) ? train_on_images(examples, options, fit) : train_on_table(examples, options, fit);
  require_a_model(training, options);
  training.dropped_rows = options.compute.cluster.sum(given.features.rows() - examples.features.rows());
  return training;
}

Training with_warning(Training training, const TrainOptions& options) {
  warn_if_unfinished(training.summary, training.solver, options);
  return training;
}

// All of a model's preprocessor that decides which cells it can read.
Preprocessor coding_for(const Dataset& examples, const TrainOptions& options) {
  Preprocessor preprocessor = describe(examples, options);
  if (options.method == Method::knn) {
    preprocessor.encoding = named_categories(examples.features.table(), options.categorical, {});
  } else if (!takes_images(options)) {
    preprocessor.encoding = encoding_for(weighted(examples, preprocessor, options), options);
  }
  if (options.missing == Missing::fill) preprocessor.encoding.fills.resize(preprocessor.inputs());
  return preprocessor;
}

void check_test_targets(const Table& targets, const Preprocessor& preprocessor, const Cluster& cluster) {
  if (preprocessor.task == Task::regress) {
    read_all(targets);
    return;
  }
  const std::vector<Index> codes = encode_labels(targets, preprocessor.labels);
  std::vector<std::string> first;
  if (const Index row = std::ranges::find(codes, unknown_label) - codes.begin(); row < targets.rows()) {
    first = {
        fmt::format("{}: no training row has the label {}", targets.locate(row, 0), in_quotes(targets.text(row, 0)))};
  }
  first = gather_lists(cluster, first);
  const Index unknown = cluster.sum(std::ranges::count(codes, unknown_label));
  if (unknown == 0) return;
  warn({Warning::Kind::data,
        fmt::format("{}; {} with an unknown label will count as wrong", first.front(), counted(unknown, "test row"))});
}

}  // namespace

void with_problem(const Examples& examples, const TrainOptions& options,
                  const std::function<void(const Problem&)>& use) {
  train_on({Features(examples.features), examples.targets}, options,
           [&](const Solver& solver, const TrainingProblem& lesson, const TrainOptions& chosen, Checkpoint&,
               ModelState& model, TrainingMemory&) {
             const Network& network = model.network();
             const LoadedProblem loaded(lesson, network, chosen.progress);
             network.parameters().copy_from(start_weights(network, chosen).row(0));
             double input_size = 1;
             if (model.preprocessor.scaling.scale == Scale::none) {
               for (const ColumnSummary& column : examples.features.summarize()) {
                 input_size = std::max({input_size, -column.min, column.max});
               }
             }
             use({solver, loaded.training(), network, model.loss, input_size});
             return Summary();
           });
}

void check_test(const Examples& examples, const Examples& test, const TrainOptions& options) {
  const Cluster& cluster = options.compute.cluster;
  cluster.together([&] {
    check_options(options);
    const Dataset usable = usable_cases({Features(examples.features), examples.targets}, options);
    const Preprocessor preprocessor = coding_for(usable, with_defaults_of_kind(options));
    const Examples scored = without_missing(preprocessor.match(test, cluster), options.missing, cluster);
    const Table& features = scored.features;
    if (takes_images(options)) {
      const auto [shape, order] = layout_of(usable.features.table(), options);
      in_network_order(features.resized(shape.size()), shape, order);
    }
    for_each_block(features.rows(), preprocessor.inputs(), "reading", options.progress,
                   [&](Index begin, Index end) { read_all(preprocessor.encoding.apply(features.slice(begin, end))); });
    check_test_targets(scored.targets, preprocessor, cluster);
  });
}

Training train(const Examples& examples, const TrainOptions& options) {
  return with_warning(train_without_warning(examples, options), options);
}

Training train_without_warning(const Examples& examples, const TrainOptions& options) {
  const ProfilePhase phase("train");
  if (options.method == Method::knn) return train_neighbors(examples, options);
  return together(options.compute.cluster,
                  [&] { return train_on({Features(examples.features), examples.targets}, options); });
}

Training train(const Matrix& features, const Table& targets, const TrainOptions& options) {
  const ProfilePhase phase("train");
  if (options.method == Method::knn) return train_neighbors({Table(features), targets}, options);
  return with_warning(
      together(options.compute.cluster, [&] { return train_on({Features(features), targets}, options); }), options);
}

}  // namespace tandem
