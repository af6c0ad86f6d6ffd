// The default training on a table: what it chooses, what it says of itself, and that it repeats.

#include "distributed/ranks.h"
#include "model/fixtures.h"
#include "support/warnings.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

using RowFunction = std::function<double(std::span<const double>, Random&)>;

// Four uniform features in [-1, 1), and a fifth with the codes 0 to 39.
Examples rows_of(const RowFunction& target, Index rows, std::uint64_t seed = 0) {
  Random random(seed);
  const Matrix features(rows, 5, Dtype::float64), targets(rows, 1, Dtype::float64);
  features.generate(
      [&](Index, Index col) { return col == 4 ? static_cast<double>(random.below(40)) : 2 * random.uniform() - 1; });
  targets.generate([&](Index row, Index) { return target(features.row(row).values<double>(), random); });
  return {Table(features), Table(targets)};
}

double noisy_product(std::span<const double> x, Random& random) {
  return 3 * x[0] * x[1] + x[2] + 0.3 * random.normal();
}
double noisy_side(std::span<const double> x, Random& random) { return noisy_product(x, random) > 0.3 ? 1 : 0; }
double pure_noise(std::span<const double> /*x*/, Random& random) { return random.normal(); }

TrainOptions quickly(TrainOptions options = {}) {
  options.effort = Effort::quick;
  if (options.compute.device == "auto") options.compute.device = "cpu";
  return options;
}

// A score that is absent fails every comparison.
HeldOutScore held_out_of(const Model& model) {
  return model.held_out().value_or(HeldOutScore{.score = NAN, .constant = NAN, .linear = NAN});
}

double share_of(const Training& training, std::string_view part) {
  double share = 0;
  for (const Candidate& candidate : training.candidates)
    share += candidate.name.find(part) != std::string::npos ? candidate.share : 0;
  return share;
}

ON_EVERY_DEVICE(DefaultTrainingOnDevice);

TEST_P(DefaultTrainingOnDevice, LearnsAndResumesToTheSameBytes) {
  const CaughtWarnings of_few_rounds;
  const TemporaryFolder folder;
  const Examples examples = rows_of(noisy_product, 300);
  TrainOptions options = quickly({.categorical = {"4"},
                                  .hidden = {16},
                                  .iterations = 9,
                                  .ensemble = 2,
                                  .compute = {to_string(device()), dtype()}});
  const Training whole = train(examples, options);
  EXPECT_EQ(whole.model.device(), device());
  EXPECT_GT(held_out_of(whole.model).score, held_out_of(whole.model).linear + 0.2);

  options.checkpoint = folder / "state";
  options.callback = [](Index done, const Iteration&) { return done < 6; };
  EXPECT_EQ(train(examples, options).summary.iterations, 6);
  options.resume = options.checkpoint;
  options.callback = [](Index done, const Iteration&) { return done > 6; };
  EXPECT_EQ(train(examples, options).model.to_bytes(), whole.model.to_bytes());
}

TEST(DefaultTraining, ItsHeldOutScoreIsWhatNewRowsGive) {
  const Training regression = train(rows_of(noisy_product, 1500), quickly());
  const HeldOutScore r2 = held_out_of(regression.model);
  EXPECT_NEAR(r2.score, regression.model.evaluate(rows_of(noisy_product, 5000, 1)).r2.value_or(NAN), 0.02);
  EXPECT_NEAR(r2.score, 1 - 0.09 / (1 + 1.0 / 3 + 0.09), 0.02);
  EXPECT_NEAR(r2.linear, 1.0 / 3 / (1 + 1.0 / 3 + 0.09), 0.04);
  EXPECT_NEAR(r2.constant, 0, 0.01);
  EXPECT_NEAR(score_of(regression.held_out_rows.value_or(HeldOutRows{}), regression.model).r2.value_or(NAN), r2.score,
              1e-9);

  const Training classes = train(rows_of(noisy_side, 1500), quickly());
  const HeldOutScore loss = held_out_of(classes.model);
  EXPECT_NEAR(loss.score, classes.model.evaluate(rows_of(noisy_side, 5000, 1)).log_loss.value_or(NAN), 0.04);
  EXPECT_LT(loss.score, loss.linear / 2);
  EXPECT_LT(loss.linear, loss.constant);
  EXPECT_EQ(held_out_of(Model::from_bytes(classes.model.to_bytes())).score, loss.score);
}

TEST(DefaultTraining, HeldOutRowsPreferWhatSuitsTheData) {
  const auto line = [](std::span<const double> x, Random&) { return 2 * x[0] - x[3]; };
  const Training linear = train(rows_of(line, 100), quickly());
  EXPECT_GT(linear.model.evaluate(rows_of(line, 100, 1)).r2, 1 - 1e-9);

  const auto waves = [](std::span<const double> x, Random& random) {
    return std::sin(25 * x[0]) + 0.1 * random.normal();
  };
  const Training wavy = train(rows_of(waves, 1000), quickly());
  EXPECT_EQ(share_of(wavy, "no waves") + share_of(wavy, "linear"), 0);
  EXPECT_GT(wavy.model.evaluate(rows_of(waves, 500, 1)).r2, 0.95);

  const auto by_code = [](std::span<const double> x, Random& random) {
    return std::sin(x[4] * x[4]) * x[0] + 0.1 * random.normal();
  };
  const Training coded = train(rows_of(by_code, 2000), quickly({.categorical = {"4"}}));
  EXPECT_THAT(to_string(coded.model.members().front()), testing::HasSubstr("category=40"));
  EXPECT_GT(coded.model.evaluate(rows_of(by_code, 500, 1)).r2, 0.85);
}

TEST(DefaultTraining, KeepsTryingWhileNothingIsLearned) {
  const auto parity = [](std::span<const double> x, Random&) { return x[0] * x[1] * x[2] * x[3] > 0 ? 1.0 : 0.0; };
  EXPECT_GT(train(rows_of(parity, 1500), quickly()).model.evaluate(rows_of(parity, 500, 1)).accuracy, 0.8);
}

TEST(DefaultTraining, WarnsIfItIsNoBetterThanAConstant) {
  const auto warnings_of = [](const Examples& examples, const TrainOptions& options = {}) {
    const CaughtWarnings warnings;
    train(examples, quickly(options));
    return warnings.messages(Warning::Kind::data);
  };
  using testing::ElementsAre, testing::HasSubstr;
  EXPECT_THAT(warnings_of(rows_of(pure_noise, 200)), ElementsAre(HasSubstr("no better than a constant")));
  EXPECT_THAT(warnings_of(rows_of(noisy_product, 200)), ElementsAre());
  const auto wild = [row = 0](std::span<const double> x, Random& random) mutable {
    return ++row == 7 ? 1e9 : noisy_product(x, random);
  };
  EXPECT_THAT(warnings_of(rows_of(wild, 200)), ElementsAre(HasSubstr("the target 1e+09 is far from nearly all")));
  EXPECT_THAT(warnings_of(rows_of(wild, 200), {.loss = Loss::huber}), ElementsAre());
}

TEST(DefaultTraining, AWildCellDoesNoHarm) {
  const Examples clean = rows_of(noisy_product, 500), unseen = rows_of(noisy_product, 2000, 1);
  const Matrix features = read_all(clean.features).clone(), targets = read_all(clean.targets).clone();
  features.set(3, 0, 1e9);
  targets.set(5, 0, -1e9);
  const double r2 = train(clean, quickly()).model.evaluate(unseen).r2.value_or(NAN);
  EXPECT_NEAR(train({Table(features), clean.targets}, quickly()).model.evaluate(unseen).r2.value_or(NAN), r2, 0.02);
  EXPECT_NEAR(
      train({clean.features, Table(targets)}, quickly({.loss = Loss::huber})).model.evaluate(unseen).r2.value_or(NAN),
      r2, 0.02);
}

TEST(DefaultTraining, AWildTargetDoesNotSpoilTheScoreUnderHubersLoss) {
  const Examples clean = rows_of(noisy_product, 500);
  const Matrix targets = read_all(clean.targets).clone();
  targets.set(5, 0, 1e9);
  const Training training = train({clean.features, Table(targets)}, quickly({.loss = Loss::huber}));
  EXPECT_EQ(training.validation_rows, 499);
  EXPECT_NEAR(held_out_of(training.model).score,
              training.model.evaluate(rows_of(noisy_product, 2000, 1)).r2.value_or(NAN), 0.04);
}

TEST(DefaultTraining, FollowsALongTailInAStraightLine) {
  const auto skewed = [](Index rows, std::uint64_t seed) {
    Random random(seed);
    const Matrix features(rows, 2, Dtype::float64), targets(rows, 1, Dtype::float64);
    features.generate([&](Index, Index) { return std::exp(random.normal()); });
    targets.generate(
        [&](Index row, Index) { return 3 * features.at(row, 0) + features.at(row, 1) + 0.5 * random.normal(); });
    return Examples{Table(features), Table(targets)};
  };
  const Model model = train(skewed(1000, 0), quickly()).model;
  EXPECT_GT(held_out_of(model).linear, 0.99);
  EXPECT_LT(model.evaluate(skewed(3000, 1)).rmse, 0.55);
}

TEST(DefaultTraining, CopiesOfARowDoNotFlatterItUnlessNewRowsWouldBeCopiesToo) {
  const CaughtWarnings warnings;
  const Examples noise = rows_of(pure_noise, 200);
  std::vector<Index> twice(400);
  for (Index i = 0; i < 400; ++i) twice[i] = i % 200;
  const Examples doubled{noise.features.select_rows(twice), noise.targets.select_rows(twice)};
  EXPECT_LT(held_out_of(train(doubled, quickly()).model).score, 0.05);
  const Training split = train(doubled, quickly({.validation_fraction = 0.25}));
  EXPECT_LT(held_out_of(split.model).score, 0.05);
  EXPECT_NEAR(static_cast<double>(split.validation_rows), 100, 25);

  // Each of the 32 patterns of five bits has a label of its own, and comes about 20 times.
  Random random(0);
  const Matrix bits(640, 5), labels(640, 1);
  bits.generate([&](Index, Index) { return static_cast<double>(random.below(2)); });
  labels.generate([&](Index row, Index) {
    std::uint64_t pattern = 0;
    for (const float bit : bits.row(row).values<float>()) pattern = 2 * pattern + (bit > 0 ? 1 : 0);
    return static_cast<double>(Random(pattern).below(2));
  });
  EXPECT_EQ(train({Table(bits), Table(labels)}, quickly()).model.evaluate({Table(bits), Table(labels)}).accuracy, 1);
}

TEST(DefaultTraining, LearnsFromAGapAndIgnoresAConstantColumn) {
  Random random(0);
  const Matrix features(400, 3, Dtype::float64), targets(400, 1, Dtype::float64);
  features.generate([&](Index, Index col) {
    return col == 2 ? 7 : random.uniform() < 0.3 ? NAN : col == 1 ? 1 : static_cast<double>(random.below(2));
  });
  targets.generate([&](Index row, Index) {
    return (std::isnan(features.at(row, 0)) ? 1 : 0) + (std::isnan(features.at(row, 1)) ? 1 : 0) +
           0.1 * random.normal();
  });
  const Model model = train({Table(features), Table(targets)}, quickly({.missing = Missing::fill})).model;
  EXPECT_GT(held_out_of(model).score, 0.95);
  EXPECT_NEAR(model.derivatives(Table(features.slice(0, 1))).at(0, 2), 0, 1e-6);
}

TEST(DefaultTraining, OneRoundAtATimeMakesProgress) {
  const CaughtWarnings of_few_rounds;
  const auto nearly_linear = [](std::span<const double> x, Random& random) {
    return 3 * x[2] + x[0] * x[1] + 0.1 * random.normal();
  };
  const Examples examples = rows_of(nearly_linear, 500);
  Model model = train(examples, quickly({.iterations = 1})).model;
  for (int call = 1; call < 12; ++call) model = train(examples, quickly({.iterations = 1, .start = model})).model;
  const double best_linear = 3 / (3 + 1.0 / 9 + 0.01);
  EXPECT_GT(model.evaluate(rows_of(nearly_linear, 1000, 1)).r2, best_linear + 0.01);
}

TEST(DefaultTraining, KeepsWhatIsNamed) {
  const Examples examples = rows_of(noisy_product, 100);
  const Training named = train(examples, quickly({.hidden = {7, 3}, .activation = Activation::tanh, .l2 = 0.01}));
  for (const Network& network : named.model.members())
    EXPECT_EQ(to_string(network), "dense(7) tanh dense(3) tanh dense(1)");
  EXPECT_EQ(named.l2, 0.01);
  for (const Candidate& candidate : named.candidates) EXPECT_THAT(candidate.name, testing::HasSubstr("decay 0,"));
  const CaughtWarnings of_few_held_out_rows;
  for (const Index count : {1, 3, 7})
    EXPECT_EQ(train(examples, quickly({.hidden = {4}, .ensemble = count})).model.members().size(), count);
  EXPECT_EQ(train(examples, quickly({.validation = rows_of(noisy_product, 33, 1)})).validation_rows, 33);
  EXPECT_EQ(train(examples, {.iterations = 2, .validation_fraction = 0, .compute = {"cpu"}}).solver, "adam");
  const auto bowl = [](std::span<const double> x, Random&) { return x[0] * x[0]; };
  EXPECT_LT(held_out_of(train(rows_of(bowl, 200), quickly({.activation = Activation::linear})).model).score, 0.1);
}

TEST(DefaultTraining, RefusesWhatItCannotHonour) {
  const auto is_refused = [examples = rows_of(noisy_product, 5)](const TrainOptions& options, std::string_view part) {
    return throws<OptionError>([&] { train(examples, quickly(options)); }, part);
  };
  EXPECT_TRUE(is_refused({.iterations = -1}, "number of iterations"));
  EXPECT_TRUE(is_refused({.max_seconds = -1}, "time limit"));
  EXPECT_TRUE(is_refused({.l2 = -1}, "l2 must be"));
  EXPECT_TRUE(is_refused({.loss = Loss::huber, .huber_delta = 0}, "delta must be"));
  EXPECT_TRUE(is_refused({.restarts = 2}, "one plain network, by lbfgs"));
  EXPECT_TRUE(is_refused({.compute = {.tuning = {.rows_per_launch = 9}}}, "name a solver"));
}

TEST(DefaultTraining, FitsAHandfulOfRows) {
  const Table inputs(Matrix(4, 2, std::vector{0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0}));
  const Examples examples{inputs, Table(Matrix(4, 1, std::vector{0.0, 1.0, 1.0, 0.0}))};
  EXPECT_EQ(train(examples, quickly()).model.evaluate(examples).accuracy, 1);
  EXPECT_LT(train(examples, quickly({.task = Task::regress})).model.evaluate(examples).rmse, 1e-3);
}

TEST(DefaultTraining, GoesOnFromTheNetworksThatItKept) {
  const CaughtWarnings of_few_iterations;
  const Examples examples = rows_of(noisy_product, 400), unseen = rows_of(noisy_product, 2000, 1);
  const Model brief =
      Model::from_bytes(train(examples, quickly({.categorical = {"4"}, .iterations = 4})).model.to_bytes());
  const double before = brief.evaluate(unseen).r2.value_or(NAN);
  const Training further = train(examples, quickly({.start = brief}));
  EXPECT_EQ(further.solver, "pack");
  EXPECT_FALSE(further.model.held_out());
  EXPECT_GT(further.model.evaluate(unseen).r2, before + 0.1);
  // With no round, nothing but the blend changes.
  const Model same = train(examples, quickly({.iterations = 0, .start = further.model})).model;
  EXPECT_NEAR(same.evaluate(unseen).r2.value_or(NAN), further.model.evaluate(unseen).r2.value_or(NAN), 0.01);

  // A few rows cannot weigh the networks anew, so all of them stay.
  const Model nudged =
      train({examples.features.slice(0, 5), examples.targets.slice(0, 5)}, quickly({.start = brief})).model;
  EXPECT_THAT(nudged.shares(), testing::Pointwise(testing::DoubleNear(1e-15), brief.shares()));

  for (TrainOptions options :
       {TrainOptions{.solver = "lbfgs", .iterations = 10}, {.iterations = 10, .is_partial = true}}) {
    options.start = brief;
    options.compute.device = "cpu";
    const Model plain = train(examples, options).model;
    EXPECT_EQ(plain.shares(), brief.shares());
    EXPECT_GT(plain.evaluate(examples).r2, brief.evaluate(examples).r2);
  }
}

TEST(DefaultTraining, ResumesFromAnyMomentAndRefusesAnotherTrainingsCheckpoint) {
  const TemporaryFolder folder;
  const Examples examples = rows_of(noisy_side, 120);
  const std::string whole = train(examples, quickly()).model.to_bytes();
  TrainOptions options = quickly({.checkpoint = folder / "state"});
  options.progress = [](const Progress& now) { return now.phase != "training"; };
  EXPECT_EQ(train(examples, options).summary.stop_reason, StopReason::interrupted);
  options.resume = options.checkpoint;
  for (int run = 0; train(examples, options).summary.stop_reason == StopReason::interrupted && run < 9;) ++run;
  options.progress = {};
  for (int run = 0; run < 2; ++run) EXPECT_EQ(train(examples, options).model.to_bytes(), whole);

  EXPECT_TRUE(throws<DataError>([&] { train(rows_of(noisy_side, 120, 1), options); }, "other data"));
  options.effort = Effort::standard;
  EXPECT_TRUE(throws<OptionError>([&] { train(examples, options); }, "other settings"));
}

TEST(DefaultTraining, RanksGiveTheModelOfOneProcessAndResume) {
  const TemporaryFolder folder;
  const auto smooth = [](std::span<const double> x, Random&) { return std::sin(2 * x[0]) + x[1] * x[1]; };
  for (const Examples& all : {rows_of(noisy_side, 150), rows_of(smooth, 100)}) {
    const std::string expected = train(all, quickly()).model.to_bytes();
    on_ranks(3, [&](const Cluster& cluster) {
      const Examples own{own_rows(all.features, cluster), own_rows(all.targets, cluster)};
      TrainOptions options = quickly({.checkpoint = folder / "state", .compute = {.cluster = cluster}});
      options.callback = [](Index done, const Iteration&) { return done < 5; };
      train(own, options);
      options.callback = {};
      options.resume = options.checkpoint;
      EXPECT_EQ(train(own, options).model.to_bytes(), expected);
    });
  }
}

TEST(DefaultTraining, SeveralDevicesShareItsNetworks) {
  const CaughtWarnings of_few_rounds;
  const Examples examples = rows_of(noisy_product, 100);
  const auto score_on = [&](const std::string& devices) {
    const TrainOptions options = quickly({.hidden = {8}, .iterations = 4, .compute = {devices, Dtype::float64}});
    return held_out_of(train(examples, options).model).score;
  };
  for (const std::string& pair : device_pairs()) EXPECT_NEAR(score_on(pair), score_on("cpu"), 1e-9) << pair;
}

TEST(DefaultTraining, ItsProgressRisesToItsEnd) {
  std::vector<Index> done;
  Index total = 0;
  train(rows_of(noisy_product, 100), quickly({.progress = [&](const Progress& now) {
          if (now.phase != "training") return true;
          EXPECT_EQ(now.total, total == 0 ? now.total : total);
          total = now.total;
          done.push_back(now.done);
          return true;
        }}));
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.back(), total);
}

}  // namespace
}  // namespace tandem
