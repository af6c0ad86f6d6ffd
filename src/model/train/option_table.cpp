#include "model/train/option_table.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "model/train/dataset.h"

namespace tandem {
namespace {

bool times_checkpoints(const TrainOptions& options) {
  return options.checkpoint_seconds != TrainOptions().checkpoint_seconds;
}

void check_for_neighbors(const TrainOptions& options) {
  if (!options.hidden.empty() || options.activation || !options.net.empty() || options.loss || options.l2 != 0 ||
      options.solver != "auto" || options.learning_rate || options.batch_size || options.iterations ||
      options.target_loss || options.max_seconds || options.validation || options.validation_fraction ||
      options.patience || options.c || options.penalty_rows || options.shape || options.pixel_order ||
      options.shift != 0 || options.flip || options.momentum || options.decay || options.newton != NewtonOptions() ||
      options.bayesian || options.anneal || options.huber_delta || options.initializer || options.stagnation ||
      options.callback || options.ensemble || options.restarts != 1 || options.start || !options.memory.empty() ||
      options.is_partial || !options.checkpoint.empty() || !options.resume.empty() || times_checkpoints(options)) {
    fail<OptionError>("knn has no layers, solver, stopping or validation; those are for the method net");
  }
  if (options.row_weights || options.balances_classes || !options.class_weights.empty() ||
      options.missing == Missing::fill) {
    fail<OptionError>("weights of rows or classes, and filling, are for the method net");
  }
  if (options.labels_from || options.categories_from) {
    fail<OptionError>("knn has the labels and categories of its own rows; those of others are for the method net");
  }
  if (options.compute.tuning != Tuning()) fail<OptionError>("the sizes of launches are for the method net");
  if (options.seed != 0) fail<OptionError>("knn draws nothing at random, so a seed is only for its folds");
  if (options.compute.cluster.size() > 1) {
    fail<OptionError>(
        "a knn model holds all of its rows, so one process trains it; ranks can share `tandem neighbors`");
  }
}

void refuse_search_options(const TrainOptions& options) {
  const IndexOptions& index = options.index;
  if (options.k || options.weights || index.metric != Metric::euclidean || !index.box.empty() ||
      index.algorithm != NeighborAlgorithm::automatic) {
    fail<OptionError>("k, the neighbours' weights, a metric and a search algorithm are for the method knn");
  }
  if (index.chunks || index.depth || index.buffer_queries || index.batch_queries || !index.scratch_folder.empty()) {
    fail<OptionError>("a buffer tree's chunks, depth, queries and folder are for the method knn");
  }
}

void check_network(const TrainOptions& options) {
  if (!options.net.empty() && (!options.hidden.empty() || options.activation)) {
    fail<OptionError>("give either the whole net, or hidden layers and their activation");
  }
  if (std::ranges::any_of(options.hidden, [](Index units) { return units < 1; })) {
    fail<OptionError>("a hidden layer has at least one unit");
  }
  for (const Index count : {options.ensemble.value_or(1), options.restarts}) {
    if (count < 1 || count > 10'000)
      fail<OptionError>("an ensemble or restarts take 1 to 10000 networks, not {}", count);
  }
  if (options.bayesian && (options.l2 != 0 || options.c)) {
    fail<OptionError>("give either a penalty or Bayesian regularisation, which estimates one");
  }
  if (options.penalty_rows && (!options.c || *options.penalty_rows < 1)) {
    fail<OptionError>("the penalty's rows must be at least 1, and are for C");
  }
  if (takes_images(options) && (options.ensemble.value_or(1) > 1 || !options.categorical.empty() ||
                                options.categories_from || options.missing == Missing::fill)) {
    fail<OptionError>("ensembles, categories and filling are for tables, not images");
  }
}

void check_stopping(const TrainOptions& options) {
  const double fraction = options.validation_fraction.value_or(0);
  if (std::isnan(fraction) || fraction < 0 || fraction >= 1) {
    fail<OptionError>("the validation fraction must be at least 0 and below 1, not {}", fraction);
  }
  if (options.validation && options.validation_fraction) {
    fail<OptionError>("give either validation data or a validation fraction");
  }
  if (times_checkpoints(options) && options.checkpoint.empty() && options.resume.empty()) {
    fail<OptionError>("the time between checkpoints needs a file to keep them in; pass --checkpoint FILE");
  }
}

void check_start(const Model& start, const TrainOptions& options) {
  if (!options.net.empty() || !options.hidden.empty() || options.activation || options.initializer ||
      options.ensemble || options.restarts > 1 || !options.categorical.empty() || options.categories_from ||
      options.labels_from) {
    fail<OptionError>(
        "a model to start from settles the layers, the ensemble, the labels, the categories and the start weights");
  }
  const auto require_own = [](std::string_view what, const auto& asked, auto own) {
    if (asked.value_or(own) == own) return;
    fail<OptionError>("the model to start from keeps its own {}, {}, and cannot take {}", what, to_string(own),
                      to_string(asked.value_or(own)));
  };
  require_own("task", options.task, start.task());
  require_own("scale", options.scale, start.scaling().scale);
  if (options.shape && !takes_images(options)) {
    fail<OptionError>("the model to start from has no convolution, so it takes no shape");
  }
}

void check_partial(const TrainOptions& options) {
  if (options.validation || options.validation_fraction.value_or(0) > 0 || options.patience || options.stagnation) {
    fail<OptionError>("a partial fit has no validation or early stopping; score the model between batches instead");
  }
  if (options.anneal || options.restarts > 1 || !options.checkpoint.empty() || !options.resume.empty()) {
    fail<OptionError>("annealing, restarts and checkpoints are for a whole training, not a partial fit");
  }
  if (options.balances_classes) {
    fail<OptionError>("a partial fit cannot balance the classes from one batch; give each class's weight");
  }
}

}  // namespace

void check_options(const TrainOptions& options) {
  if (options.index.progress) fail<OptionError>("a training reports to its own progress callback, not the index's");
  if ((options.index.degrees || options.index.longitude_first) && options.index.metric != Metric::haversine) {
    fail<OptionError>("degrees and the order of longitude and latitude are for the metric haversine");
  }
  if (options.method == Method::knn) return check_for_neighbors(options);
  refuse_search_options(options);
  check_network(options);
  check_stopping(options);
  if (options.start) check_start(*options.start, options);
  if (!options.start && !options.memory.empty()) fail<OptionError>("a memory needs its model to start from");
  if (options.is_partial) check_partial(options);
}

}  // namespace tandem
