// Every field of TrainOptions, in every kind of training, either changes the result or is refused.

#include <fmt/format.h>

#include "model/fixtures.h"
#include "support/warnings.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

// A new field stops this from compiling. Give it a row in every_field(), and then a name here.
[[maybe_unused]] void name_every_field(const TrainOptions& options) {
  [[maybe_unused]] const auto& [method, task, scale, categorical, missing, labels_from, categories_from, row_weights,
                                class_weights, balances_classes, gradients, shape, pixel_order, shift, flip,
                                allows_tf32, hidden, activation, net, initializer, loss, huber_delta, l2, c,
                                penalty_rows, bayesian, solver, effort, learning_rate, batch_size, momentum, decay,
                                anneal, shuffle, nesterov, schedule, power, beta1, beta2, epsilon, max_evaluations,
                                newton, iterations, target_loss, max_seconds, validation, validation_fraction, patience,
                                stagnation, tolerance, scores_validation, callback, ensemble, restarts, start, memory,
                                is_partial, checkpoint, resume, checkpoint_seconds, k, radius, weights, index, compute,
                                seed, progress] = options;
  [[maybe_unused]] const auto& [algorithm, metric, box, degrees, longitude_first, code_columns, column_weights,
                                variances, covariance, inverse_covariance, p, chunks, depth, buffer_queries,
                                batch_queries, scratch_folder, index_progress] = index;
}

using OptionChange = std::function<void(TrainOptions&)>;
#define CHANGE(...) [=, this](TrainOptions& o) { __VA_ARGS__; }

struct TrainField {
  const char* name;
  // The kinds of training that take it, by the letters of kinds(). All others must refuse it.
  std::string taken_by;
  OptionChange change;
  std::string effect = {};        // A part of facts() for the first of those kinds.
  OptionChange preparation = {};  // What it needs in order to show. With one, only the first kind must change.
};

class EveryTrainOption : public FileTest {
 protected:
  // Four features, which are also an image of 2 x 2, and a label with a third of ones.
  static Examples rows(Index count, Index first_values = 3, Index labels = 2) {
    const Matrix features(count, 4, Dtype::float64);
    features.generate([random = Random(count), first_values](Index row, Index col) mutable {
      return col == 0 ? static_cast<double>(row % first_values) : random.uniform();
    });
    const Matrix targets(count, 1);
    targets.generate([&](Index row, Index) { return static_cast<double>(row % 3 % labels); });
    return {Table(features), Table(targets)};
  }

  std::map<char, TrainOptions> kinds() const {
    std::map<char, TrainOptions> all;
    for (const auto& [letter, solver] :
         {std::pair('a', "auto"), {'b', "lbfgs"}, {'s', "sgd"}, {'d', "adam"}, {'n', "newton"}, {'l', "lm"}}) {
      all[letter] = {.task = Task::classify, .hidden = {3}, .solver = solver, .iterations = 3};
    }
    all['r'] = {.task = Task::regress, .hidden = {3}, .solver = "rprop", .iterations = 3};
    all['i'] = {.shape = ImageShape{2, 2, 1}, .net = "conv(2,kernel=2) tanh dense(2)", .c = 10, .iterations = 3};
    all['c'] = {.shape = ImageShape{2, 2, 1}, .net = "conv(2,kernel=2) tanh dense(2)", .iterations = 3};
    all['t'] = {.solver = "adam", .iterations = 3, .start = first.model};
    all['p'] = {.task = Task::classify, .hidden = {3}, .iterations = 3, .is_partial = true};
    all['k'] = {.method = Method::knn, .task = Task::classify};
    for (auto& [letter, options] : all) options.compute.device = "cpu";
    return all;
  }

  std::string facts(const Training& training) const {
    const Model& model = training.model;
    const std::string own =
        model.method() == Method::knn
            ? fmt::format("k={} {} {} {}", model.neighbors().k, to_string(model.neighbors().weights),
                          to_string(model.neighbors().index.options().metric),
                          to_string(model.neighbors().index.plan(1)))
            : fmt::format("members={} net={} order={}", model.members().size(), to_string(model.members().front()),
                          to_string(model.pixel_order()));
    return fmt::format("{} {} {} labels={} categories={} solver={} held={} l2={:g} iterations={} {} {} checkpoint={} ",
                       to_string(model.task()), to_string(model.scaling().scale), to_string(model.dtype()),
                       model.labels().size(), model.categories(0).size(), training.solver, training.validation_rows,
                       training.l2, training.summary.iterations, to_string(training.summary.stop_reason), own,
                       std::filesystem::remove(path("state")));
  }

  // NOLINTNEXTLINE(readability-function-size): it is a table.
  std::vector<TrainField> every_field() const {
    const std::string tables = "absdnlrp";
    const std::string fresh = tables + "ic";
    const std::string nets = fresh + "t";
    const std::string whole = "sabdnlrict";
    const std::string classifiers = "absdnlict";
    const auto no_c = CHANGE(o.c = {});
    const auto stalled = CHANGE(o.iterations = 99; if (o.solver == "sgd") o.batch_size = 2);
    const auto stop = [](Index, const Iteration&) { return false; };
    const auto buffered = CHANGE(o.index.chunks = 2);
    const auto as_is = [](TrainOptions&) {};
    return {
        {"task", "absdnlrpk", CHANGE(o.task = o.task == Task::regress ? Task::classify : Task::regress), "regress"},
        {"scale", fresh + "k", CHANGE(o.scale = Scale::none), " none "},
        {"hidden", tables, CHANGE(o.hidden = {2}), "net=dense(2) gelu"},
        {"activation", tables, CHANGE(o.activation = Activation::sigmoid), "sigmoid"},
        {"net", fresh, CHANGE(o.hidden = {}; o.net = o.task == Task::regress ? "dense(1)" : "dense(2)"),
         "net=dense(2) o"},
        {"loss", nets, CHANGE(o.loss = Loss::huber; o.huber_delta = 0.1)},
        {"huber_delta", nets, CHANGE(o.huber_delta = 0.1), "", CHANGE(o.loss = Loss::huber)},
        {"huber_delta alone", "", CHANGE(o.huber_delta = 0.1)},
        {"l2", nets, CHANGE(o.l2 = 0.125), "l2=0.125", no_c},
        {"c", nets, CHANGE(o.c = 0.5), "l2=0.05"},
        {"penalty_rows", "i", CHANGE(o.penalty_rows = 5), "l2=0.02"},
        {"bayesian", "alp", CHANGE(o.bayesian = true), "solver=lm"},
        {"solver", nets, CHANGE(o.solver = "irprop-"), "solver=irprop-"},
        {"effort", "ac", CHANGE(o.effort = Effort::quick), "solver=pack", as_is},
        {"effort on images", "ca", CHANGE(o.effort = Effort::quick), "solver=recipe", CHANGE(o.iterations = {})},
        {"learning_rate", "asdtpic", CHANGE(o.learning_rate = 0.02), "solver=adam"},
        {"batch_size", "asdtpic", CHANGE(o.batch_size = 8), "solver=adam"},
        {"momentum", "aspic", CHANGE(o.momentum = 0.5), "solver=sgd"},
        {"decay", "aspic", CHANGE(o.decay = 0.5), "solver=sgd"},
        {"anneal", "adtic", CHANGE(o.anneal = true), "solver=adam"},
        {"shuffle", "sadtpic", CHANGE(o.shuffle = false), "", CHANGE(o.batch_size = 8)},
        {"nesterov", "aspic", CHANGE(o.nesterov = true), "solver=sgd"},
        {"schedule", "aspic", CHANGE(o.schedule = RateSchedule::invscaling), "solver=sgd"},
        {"an adaptive schedule", "saic", CHANGE(o.schedule = RateSchedule::adaptive), "",
         CHANGE(o.patience = 1; o.learning_rate = 1e-5)},
        {"a constant schedule", "asdtpic", CHANGE(o.schedule = RateSchedule::constant), "solver=adam", as_is},
        {"power", "aspic", CHANGE(o.schedule = RateSchedule::invscaling; o.power = 0.1), "",
         CHANGE(o.schedule = RateSchedule::invscaling)},
        {"power alone", "", CHANGE(o.power = 0.1)},
        {"beta1", "adtpic", CHANGE(o.beta1 = 0.5), "solver=adam"},
        {"beta2", "adtpic", CHANGE(o.beta2 = 0.5), "solver=adam"},
        {"epsilon", "adtpic", CHANGE(o.epsilon = 0.5), "solver=adam"},
        {"max_evaluations", "abic", CHANGE(o.max_evaluations = 2), "evaluation_limit"},
        {"tolerance", "absdnlrt", CHANGE(o.tolerance = 9), "solver=adam held=0 l2=0 iterations=10 stagnation",
         CHANGE(o.iterations = 20)},
        {"scores_validation", "-sdt", CHANGE(o.scores_validation = true; o.validation_fraction = 0.25), "", as_is},
        {"newton", "nic", CHANGE(o.newton.damping = 9)},
        {"newton.seed", "", CHANGE(o.newton.seed = 9)},
        {"newton.gradient_growth", "", CHANGE(o.newton.gradient_growth = 2)},
        {"iterations", nets, CHANGE(o.iterations = 2), "iterations=2 iteration_limit"},
        {"target_loss", nets, CHANGE(o.target_loss = 99), "iterations=0 target_loss"},
        {"max_seconds", nets, CHANGE(o.max_seconds = 0), "time_limit"},
        {"validation", whole, CHANGE(o.validation = rows(7)), "held=7"},
        {"validation_fraction", whole, CHANGE(o.validation_fraction = 0.25), "held=10"},
        {"patience", whole, CHANGE(o.patience = 1), "stagnation", stalled},
        {"patience with validation", whole, CHANGE(o.patience = 100), "iteration_limit",
         CHANGE(stalled(o); o.validation = Examples{rows(9).features, rows(10).targets.slice(1, 10)})},
        {"stagnation", whole, CHANGE(o.stagnation = 1), "stagnation", stalled},
        {"callback", nets, CHANGE(o.callback = stop), "iterations=1 callback"},
        {"progress", nets + "k", CHANGE(o.progress = [](const Progress& now) { return now.phase != "training"; }),
         "interrupted", as_is},
        {"method", "k", CHANGE(o.method = o.method == Method::net ? Method::knn : Method::net), "members="},
        {"k", "k", CHANGE(o.k = 3), "k=3"},
        {"radius", "k", CHANGE(o.radius = 9), "k=0"},
        {"weights", "k", CHANGE(o.weights = Weights::distance), "distance"},
        {"index.algorithm", "k", CHANGE(o.index.algorithm = NeighborAlgorithm::buffer_kd_tree), "buffer_kd_tree"},
        {"index.metric", "k", CHANGE(o.index.metric = Metric::cosine), "cosine"},
        {"index.box", "k", CHANGE(o.index.box = {9})},
        {"index.variances", "", CHANGE(o.index.variances = {1})},
        {"index.covariance", "", CHANGE(o.index.covariance = {1})},
        {"index.inverse_covariance", "", CHANGE(o.index.inverse_covariance = {1})},
        {"index.p", "", CHANGE(o.index.p = 3)},
        {"index.chunks", "k", CHANGE(o.index.chunks = 2), "in 2 chunks"},
        {"index.depth", "k", CHANGE(o.index.depth = 1), "(depth 1)"},
        {"index.buffer_queries", "k", CHANGE(o.index.buffer_queries = 77), "buffers of 77", buffered},
        {"index.batch_queries", "k", CHANGE(o.index.batch_queries = 7), "batches of 7", buffered},
        // It leaves no trace in the result.
        {"index.scratch_folder", "-k", CHANGE(o.index.scratch_folder = path("")), "", buffered},
        {"index.degrees", "", CHANGE(o.index.degrees = true)},
        {"index.longitude_first", "", CHANGE(o.index.longitude_first = true)},
        {"index.progress", "", CHANGE(o.index.progress = [](const Progress&) { return true; })},
        {"compute.dtype", nets + "k",
         CHANGE(o.compute.dtype = o.solver == "lm" || o.method == Method::knn ? Dtype::float32 : Dtype::float64),
         "float64"},
        {"compute.tuning", "", CHANGE(o.compute.tuning.rows_per_launch = 9)},
        {"seed", nets, CHANGE(o.seed = 1), "", as_is},
        {"shape", "ic", CHANGE(o.shape = {2, 2, 1}), "net=conv", CHANGE(o = kinds()['a']; o.hidden = {})},
        {"pixel_order", "ic", CHANGE(o.pixel_order = PixelOrder::cwh), "order=cwh"},
        {"shift", "ic", CHANGE(o.shift = 1)},
        {"flip", "ic", CHANGE(o.flip = true)},
        // It shows only on a GPU.
        {"allows_tf32", "-" + nets + "k", CHANGE(o.allows_tf32 = false), "", as_is},
        {"allows_tf32 with tf32", "", CHANGE(o.allows_tf32 = false; o.compute.tf32 = true)},
        {"initializer", fresh, CHANGE(o.initializer = Initializer::range)},
        {"row_weights", nets, CHANGE(o.row_weights = examples.features.select_columns({1}))},
        // None of these is a default regression. surrogate_test.cpp has those.
        {"gradients", "", CHANGE(o.gradients = examples.features)},
        {"class_weights", classifiers + "p", CHANGE(o.class_weights["1"] = 2.5)},
        {"balances_classes", classifiers, CHANGE(o.balances_classes = true)},
        {"categorical", tables + "k", CHANGE(o.categorical = {"0"}), "categories=3"},
        {"missing", tables + "t", CHANGE(o.missing = Missing::fill)},
        {"labels_from", "absdnlpic", CHANGE(o.labels_from = rows(9, 3, 3).targets), "labels=3", CHANGE(o.net = "")},
        {"categories_from", tables, CHANGE(o.categories_from = rows(9, 5).features), "categories=5",
         CHANGE(o.categorical = {"0"})},
        {"ensemble", tables, CHANGE(o.ensemble = 2), "members=2"},
        {"restarts", "sabdnlric", CHANGE(o.restarts = 4), "members=1", as_is},
        {"start", "absdnlpt", CHANGE(o.hidden = {}; o.start = first.model), "net=dense(5)", as_is},
        {"memory", "t", CHANGE(o.memory = first.memory)},
        {"is_partial", nets, CHANGE(o.is_partial = true), "solver=adam", as_is},
        {"checkpoint", whole, CHANGE(o.checkpoint = path("state")), "checkpoint=true"},
        {"checkpoint_seconds", "", CHANGE(o.checkpoint_seconds = 0)},
        // The callback stops a run that begins afresh, but one that has ended never calls it.
        {"resume", whole, CHANGE(o.resume = path("ended")), "iterations=3",
         CHANGE(TrainOptions whole_run = o; whole_run.checkpoint = path("ended"); train(examples, whole_run);
                o.callback = stop)},
    };
  }

  const CaughtWarnings of_few_iterations;
  const Examples examples = rows(40);
  const Training first =
      train(examples, {.task = Task::classify, .hidden = {5}, .solver = "adam", .iterations = 2, .compute = {"cpu"}});
};

TEST_F(EveryTrainOption, ChangesTheResultOrIsRefused) {
  const auto result = [&](const TrainOptions& options) {
    const Training training = train(examples, options);
    return std::pair(facts(training), training.model.to_bytes());
  };
  for (const auto& [letter, kind] : kinds()) {
    const auto usual = result(kind);
    for (const auto& [name, taken_by, change, effect, preparation] : every_field()) {
      SCOPED_TRACE(fmt::format("{} in the kind {}", name, letter));
      TrainOptions options = kind;
      if (taken_by.find(letter) == std::string::npos) {
        change(options);
        EXPECT_THROW(train(examples, options), OptionError);
        continue;
      }
      const bool is_first = letter == taken_by.front();
      if (preparation) preparation(options);
      const auto before = preparation && is_first ? result(options) : usual;
      change(options);
      std::pair<std::string, std::string> after;
      EXPECT_NO_THROW(after = result(options));
      EXPECT_TRUE(after != before || (preparation && !is_first)) << after.first;
      EXPECT_THAT(after.first, testing::HasSubstr(is_first ? effect : ""));
    }
  }
}

TEST_F(EveryTrainOption, ThatSteersTheSolverMustBeTheCheckpointsOwn) {
  TrainOptions options = kinds()['d'];
  options.checkpoint = path("state");
  train(examples, options);
  options.resume = options.checkpoint;
  for (const OptionChange& change : std::vector<OptionChange>{CHANGE(o.shuffle = false), CHANGE(o.beta1 = 0.5),
                                                              CHANGE(o.beta2 = 0.5), CHANGE(o.epsilon = 0.5)}) {
    TrainOptions other = options;
    change(other);
    EXPECT_TRUE(throws<OptionError>([&] { train(examples, other); }, "other settings"));
  }
}

TEST_F(EveryTrainOption, ThatScoresTheValidationRowsAgreesWithEvaluate) {
  const Examples held = rows(17);
  for (const Task task : {Task::classify, Task::regress}) {
    const Training training = train(examples, {.task = task,
                                               .categorical = {"0"},
                                               .hidden = {3},
                                               .solver = "adam",
                                               .learning_rate = 0.02,
                                               .iterations = 4,
                                               .validation = held,
                                               .scores_validation = true,
                                               .compute = {"cpu"}});
    const Score score = training.model.evaluate(held);
    const auto& [name, value] = training.summary.history.at(training.summary.kept_iteration - 1).details.at(0);
    EXPECT_EQ(name, "validation_score");
    EXPECT_NEAR(value, score.accuracy.value_or(score.r2.value_or(-9)), 1e-6);
  }
}

TEST_F(EveryTrainOption, ThatFollowsOneTrainingIsRefusedForFolds) {
  for (const OptionChange& change : std::vector<OptionChange>{
           CHANGE(o.checkpoint = path("state")), CHANGE(o.resume = path("state")),
           CHANGE(o.callback = [](Index, const Iteration&) { return true; }), CHANGE(o.task = Task::regress)}) {
    TrainOptions options = kinds()['t'];
    change(options);
    EXPECT_THROW(cross_validate(examples, 2, options), OptionError);
  }
}

#undef CHANGE

}  // namespace
}  // namespace tandem
