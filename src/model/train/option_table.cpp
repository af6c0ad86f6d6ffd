#include "model/train/option_table.h"

#include <algorithm>
#include <array>
#include <exception>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "model/train/auto_policy.h"
#include "model/train/pack/recipe.h"

namespace tandem {
namespace {

// Something that must hold for an option to apply, and the error's message if it does not.
struct Condition {
  bool holds;
  std::string refusal;
};

struct OptionRow {
  bool is_given;
  std::vector<Condition> conditions;  // The first that fails is reported.
};

// Which option applies to what. The table has one row for each field of TrainOptions, in the same order.
auto option_table(const TrainOptions& o) {
  const bool is_net = o.method == Method::net;
  const Condition net{is_net, "knn has no layers, solver, stopping or validation; those are for the method net"};
  const Condition net_weights{is_net, "weights of rows or classes, and filling, are for the method net"};
  const Condition net_labels{
      is_net, "knn has the labels and categories of its own rows; those of others are for the method net"};
  const Condition knn{!is_net, "k, the neighbours' weights, a metric and a search algorithm are for the method knn"};

  const bool is_images = trains_on_images(o);
  const Condition tables{!is_images, "ensembles, categories and filling are for tables, not images"};
  const Condition table_layers{!is_images,
                               "hidden layers and their activation are for tables; for images, give the whole net"};
  const Condition images{is_images, "a pixel order, shifts and flips are for networks with convolutions"};
  const Condition convolutions{has_convolutions(o), "shifts and flips are for networks with convolutions"};

  const Condition no_net{o.net.empty(), "give either the whole net, or hidden layers and their activation"};
  const Condition no_start{
      !o.start,
      "a model to start from settles the layers, the ensemble, the labels, the categories and the start weights"};
  const Condition whole_stopping{
      !o.is_partial, "a partial fit has no validation or early stopping; score the model between batches instead"};
  const Condition whole{!o.is_partial,
                        "annealing, restarts and checkpoints are for a whole training, not a partial fit"};

  const std::string solver = solver_before_data(o);
  const std::string not_solver = ", not " + solver;
  const auto solvers = [&](std::initializer_list<std::string_view> names, const std::string& rule) {
    return Condition{std::ranges::count(names, solver) > 0, rule + not_solver};
  };
  const Condition adam = solvers({"adam"}, "beta1, beta2 and epsilon are for the solver adam");
  const Condition samples =
      solvers({"auto", "newton", "sgd", "adam"}, "shifts and flips are for the solvers auto, newton, sgd and adam");

  const auto unless = [](bool is_exempt, const Condition& condition) {
    return Condition{is_exempt || condition.holds, condition.refusal};
  };
  const IndexOptions& index = o.index;
  const bool sets_metric = index.metric != Metric::euclidean || index.p || !index.column_weights.empty() ||
                           !index.variances.empty() || !index.covariance.empty() || !index.inverse_covariance.empty();
  const bool sets_search = sets_metric || !index.box.empty() || !index.code_columns.empty() ||
                           index.algorithm != NeighborAlgorithm::automatic;
  const bool sets_buffers =
      index.chunks || index.depth || index.buffer_queries || index.batch_queries || !index.scratch_folder.empty();

  return std::to_array<OptionRow>({
      {o.method != Method::net, {}},
      {o.task.has_value(), {}},

      {o.scale == Scale::robust,
       {{is_net, "the scale robust bends distances, so it is for networks; for knn, choose standard or none"},
        {!is_images, "the scale robust is for tables; for images, choose image, standard or none"},
        {!o.is_partial || o.start,
         "the scale robust needs all the rows, which a first partial fit lacks; choose standard, or start from a "
         "whole training"}}},
      {!o.categorical.empty(), {tables, no_start}},
      {o.missing == Missing::fill, {net_weights, tables}},
      {o.labels_from.has_value(), {net_labels, no_start}},
      {o.categories_from.has_value(), {net_labels, tables, no_start}},
      {o.row_weights.has_value(), {net_weights}},
      {!o.class_weights.empty(), {net_weights}},
      {o.balances_classes,
       {net_weights,
        {!o.is_partial, "a partial fit cannot balance the classes from one batch; give each class's weight"},
        {o.class_weights.empty(), "give either the classes' weights or have them balanced"}}},
      {o.gradients.has_value(),
       {net,
        {allows_surrogate(o) && !is_images,
         "gradients are for the default training of a regression, in float64 or the dtype auto: leave out a solver, "
         "layers, a penalty, a loss, a scale, an ensemble and a model to start from"}}},

      {o.shape.has_value(), {net, {is_images, "the model to start from has no convolution, so it takes no shape"}}},
      {o.pixel_order.has_value(), {net, images}},
      {o.shift.value_or(0) != 0, {net, images, samples, convolutions}},
      {o.flip == true, {net, images, samples, convolutions}},
      {!o.allows_tf32, {{!o.compute.tf32, "either allow tf32 or forbid it"}}},

      {!o.hidden.empty(), {net, no_net, no_start, table_layers}},
      {o.activation.has_value(), {net, no_net, no_start, table_layers}},
      {!o.net.empty(), {net, no_start}},
      {o.initializer.has_value(), {net, no_start}},

      {o.loss.has_value(), {net}},
      {o.huber_delta.has_value(), {net, {o.loss == Loss::huber, "a delta is for the loss huber"}}},
      {o.l2 != 0, {net}},
      {o.c.has_value(), {net, {o.l2 == 0, "give either l2 or C"}}},
      {o.penalty_rows.has_value(),
       {net, {o.c && o.penalty_rows >= 1, "the penalty's rows must be at least 1, and are for C"}}},
      {o.bayesian,
       {net,
        {o.l2 == 0 && !o.c, "give either a penalty or Bayesian regularisation, which estimates one"},
        solvers({"lm", "auto"}, "Bayesian regularisation is for the solver lm")}},

      {o.solver != "auto", {net}},
      {o.effort != Effort::standard,
       {net,
        {solver == "auto",
         "an effort is for the default training, and the other options ask for the solver " + solver}}},
      {o.learning_rate.has_value(),
       {net,
        {takes_learning_rate(solver),
         "a learning rate is for the solvers manhattan, quickprop, backprop, sgd and adam" + not_solver}}},
      {o.batch_size.has_value(), {net, solvers({"sgd", "adam"}, "a batch size is for the solvers sgd and adam")}},
      {o.momentum.has_value(), {net, solvers({"sgd", "backprop"}, "momentum is for the solvers sgd and backprop")}},
      {o.decay.has_value(), {net, solvers({"sgd"}, "decay is for the solver sgd")}},
      {o.anneal, {net, whole, solvers({"adam"}, "annealing is for the solver adam")}},
      {o.shuffle.has_value(), {net, solvers({"sgd", "adam"}, "shuffling is for the solvers sgd and adam")}},
      {o.nesterov, {net, solvers({"sgd"}, "Nesterov's momentum is for the solver sgd")}},
      {o.schedule.has_value(),
       {net,
        unless(o.schedule == RateSchedule::constant && solver == "adam" && !o.anneal,
               solvers({"sgd"}, "a schedule of the learning rate is for the solver sgd")),
        {o.schedule != RateSchedule::adaptive || !o.is_partial,
         "an adaptive rate is for a whole training, not a partial fit"}}},
      {o.power.has_value(), {net, {o.schedule == RateSchedule::invscaling, "a power is for the schedule invscaling"}}},
      {o.beta1.has_value(), {net, adam}},
      {o.beta2.has_value(), {net, adam}},
      {o.epsilon.has_value(), {net, adam}},
      {o.max_evaluations.has_value(), {net, solvers({"lbfgs"}, "a limit on evaluations is for the solver lbfgs")}},
      {o.newton != NewtonOptions(),
       {net,
        solvers({"newton"}, "the options of Newton-CG are for the solver newton"),
        {o.newton.seed == 0 || o.newton.seed == o.seed, "Newton-CG takes the training's seed, not one of its own"}}},

      {o.iterations.has_value(), {net}},
      {o.target_loss.has_value(), {net}},
      {o.max_seconds.has_value(), {net}},
      {o.validation.has_value(),
       {net, {!o.validation_fraction, "give either validation data or a validation fraction"}, whole_stopping}},
      {o.validation_fraction.has_value(), {net, unless(o.validation_fraction == 0, whole_stopping)}},
      {o.patience.has_value(), {net, whole_stopping}},
      {o.stagnation.has_value(), {net, whole_stopping}},
      {o.tolerance.has_value(),
       {net,
        whole_stopping,
        {!is_images || solver == "lbfgs", "on images, a tolerance is for the solver lbfgs" + not_solver}}},
      {o.scores_validation,
       {net,
        solvers({"sgd", "adam"}, "validation scores are for the solvers sgd and adam"),
        {o.validation || o.validation_fraction > 0, "validation scores need validation data or a validation fraction"},
        {!is_images && o.compute.cluster.size() == 1 && o.ensemble.value_or(1) == 1 && o.restarts == 1 &&
             (!o.start || o.start->members().size() == 1),
         "validation scores are for one network on a table, in one process"}}},
      {o.callback != nullptr, {net}},

      {o.ensemble.has_value(), {net, unless(o.ensemble == 1, tables), no_start}},
      {o.restarts != 1, {net, no_start, whole}},

      {o.start.has_value(), {net}},
      {!o.memory.empty(), {net, {o.start.has_value(), "a memory needs its model to start from"}}},
      {o.is_partial, {net}},

      {!o.checkpoint.empty(), {net, whole}},
      {!o.resume.empty(), {net, whole}},
      {o.checkpoint_seconds != TrainOptions().checkpoint_seconds,
       {net,
        {!o.checkpoint.empty() || !o.resume.empty(),
         "the time between checkpoints needs a file to keep them in; pass --checkpoint FILE"}}},

      {o.k.has_value(), {knn}},
      {o.radius.has_value(), {{!is_net, "a radius is for the method knn"}}},
      {o.weights.has_value(), {knn}},
      {sets_search || sets_buffers || index.degrees || index.longitude_first || index.progress,
       {{!index.progress, "a training reports to its own progress callback, not the index's"},
        {index.metric == Metric::haversine || !(index.degrees || index.longitude_first),
         "degrees and the order of longitude and latitude are for the metric haversine"},
        unless(!sets_search, knn),
        {!is_net, "a buffer tree's chunks, depth, queries and folder are for the method knn"}}},

      {o.compute.tuning != Tuning() || o.compute.cluster.size() > 1,
       {{is_net || o.compute.tuning == Tuning(), "the sizes of launches are for the method net"},
        {is_net, "a knn model holds all of its rows, so one process trains it; ranks can share `tandem neighbors`"}}},
      {o.seed != 0, {{is_net, "knn draws nothing at random, so a seed is only for its folds"}}},
      {o.progress != nullptr, {}},
  });
}

// An aggregate can be initialised from at most as many values as it has fields.
struct AnyField {
  template <class T>
  operator T() const {
    std::terminate();  // Only unevaluated operands name the conversion.
  }
};
template <class Aggregate, class... Fields>
constexpr std::size_t field_count() {
  if constexpr (requires { Aggregate{Fields()..., AnyField()}; }) {
    return field_count<Aggregate, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}
static_assert(std::tuple_size_v<decltype(option_table({}))> == field_count<TrainOptions>(),
              "each field of TrainOptions needs a row in option_table()");

void check_network_values(const TrainOptions& options) {
  constexpr std::array solvers = {"auto",    "lm",      "lbfgs",     "newton",    "rprop",    "rprop+", "rprop-",
                                  "irprop+", "irprop-", "quickprop", "manhattan", "backprop", "sgd",    "adam"};
  if (std::ranges::count(solvers, options.solver) == 0) {
    fail<OptionError>(
        "unknown solver {}; choose auto, lm, lbfgs, newton, rprop+, rprop-, irprop+, irprop-, quickprop, manhattan, "
        "backprop, sgd or adam",
        in_quotes(options.solver));
  }
  if (std::ranges::any_of(options.hidden, [](Index units) { return units < 1; })) {
    fail<OptionError>("a hidden layer has at least one unit");
  }
  for (const Index count : {options.ensemble.value_or(1), options.restarts}) {
    if (count < 1 || count > 10'000)
      fail<OptionError>("an ensemble or restarts take 1 to 10000 networks, not {}", count);
  }
  if (const double c = options.c.value_or(1); !(c > 0)) {
    fail<OptionError>("C must be a positive number or inf, not {:g}", c);
  }
  if (const double fraction = options.validation_fraction.value_or(0); !(fraction >= 0 && fraction < 1)) {
    fail<OptionError>("the validation fraction must be at least 0 and below 1, not {}", fraction);
  }
  if (const Index patience = options.patience.value_or(1); patience < 1) {
    fail<OptionError>("the patience must be at least 1, not {}", patience);
  }
}

void check_agrees_with_start(const TrainOptions& options, const Model& start) {
  const auto require_own = [](std::string_view what, const auto& asked, auto own) {
    if (asked.value_or(own) == own) return;
    fail<OptionError>("the model to start from keeps its own {}, {}, and cannot take {}", what, to_string(own),
                      to_string(asked.value_or(own)));
  };
  require_own("task", options.task, start.task());
  require_own("scale", options.scale, start.scaling().scale);
  if (const ImageShape own = start.members().front().input_shape(); options.shape.value_or(own) != own) {
    fail<ShapeError>("the model to start from takes images of {}, not {}", to_string(own),
                     to_string(options.shape.value_or(own)));
  }
}

}  // namespace

bool takes_learning_rate(std::string_view solver) {
  return solver == "manhattan" || solver == "quickprop" || solver == "backprop" || solver == "sgd" || solver == "adam";
}

void check_options(const TrainOptions& options) {
  if (options.method == Method::net) check_network_values(options);
  for (const auto& [is_given, conditions] : option_table(options)) {
    for (const auto& [holds, refusal] : conditions) {
      if (is_given && !holds) throw OptionError(refusal);
    }
  }
  if (options.start) check_agrees_with_start(options, *options.start);
}

}  // namespace tandem
