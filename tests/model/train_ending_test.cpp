// Trainings that end badly, and trainings that go on from others.

#include "distributed/ranks.h"
#include "model/fixtures.h"
#include "support/warnings.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

// Four features of about that size, which are also an image, and their sum.
Examples sums_of_size(double size) {
  const Matrix features(60, 4, Dtype::float64);
  features.generate([random = Random(1), size](Index, Index) mutable { return size * random.normal(); });
  const Matrix targets(60, 1, Dtype::float64);
  targets.generate([&](Index row, Index) { return features.at(row, 0) + features.at(row, 3); });
  return {Table(features), Table(targets)};
}

// One network, restarts, an ensemble, and images.
std::vector<TrainOptions> each_driver(TrainOptions options) {
  options.task = Task::regress;
  options.net = "dense(4) relu dense(1)";
  std::vector<TrainOptions> all(4, options);
  all[1].restarts = 3;
  all[2].ensemble = 2;
  all[3].net = "conv(4,kernel=2) relu dense(1)";
  all[3].shape = {2, 2, 1};
  all[3].c = 100;
  return all;
}

ON_EVERY_DEVICE(TrainEndingOnDevice);

TEST_P(TrainEndingOnDevice, DivergingIsAnError) {
  const TrainOptions options{.scale = Scale::none,
                             .net = "dense(4) relu dense(1)",
                             .solver = "sgd",
                             .compute = {to_string(device()), dtype()}};
  EXPECT_TRUE(throws<DivergenceError>([&] { train(sums_of_size(1e5), options); }, "scale the data"));
}

TEST_P(TrainEndingOnDevice, PartialFitsOfTheSameRowsAreOneTraining) {
  const CaughtWarnings of_few_iterations;
  const Examples examples = sums_of_size(1);
  const TrainOptions later{
      .solver = "adam", .batch_size = 16, .is_partial = true, .compute = {to_string(device()), dtype()}};
  TrainOptions first = later;
  first.hidden = {4};
  first.ensemble = 2;
  Training training = train(examples, first);
  for (int batch = 1; batch < 4; ++batch) {
    TrainOptions next = later;
    std::tie(next.start, next.memory) = std::tie(training.model, training.memory);
    training = train(examples, next);
  }
  first.iterations = 4;
  EXPECT_TRUE(is_close(training.model.members().front().parameters(),
                       train(examples, first).model.members().front().parameters().to_vector<double>(),
                       100 * epsilon()));
}

TEST(TrainEnding, DivergingIsAnErrorFromEveryDriver) {
  const Examples examples = sums_of_size(1e5);
  for (const TrainOptions& options : each_driver({.scale = Scale::none, .solver = "sgd", .compute = {"cpu"}})) {
    EXPECT_THROW(train(examples, options), DivergenceError);
    EXPECT_THROW(cross_validate(examples, 2, options), DivergenceError);
  }
  on_ranks(2, [&](const Cluster& cluster) {
    const TrainOptions options =
        each_driver({.scale = Scale::none, .solver = "sgd", .compute = {.device = "cpu", .cluster = cluster}})[0];
    EXPECT_TRUE(throws<Error>([&] { train(examples, options); }, "diverged"));
  });
}

TEST(TrainEnding, ALossThatOnlyRisesIsAnErrorUnlessTheRunWasBrief) {
  // Each step overshoots the least loss by 1.2 times its distance.
  const Table line(Matrix(2, 1, std::vector{-1.0, 1.0}));
  TrainOptions options{.net = "dense(1)", .solver = "sgd", .learning_rate = 1.1, .iterations = 10, .compute = {"cpu"}};
  EXPECT_TRUE(throws<DivergenceError>([&] { train({line, line}, options); }, "did not improve"));
  const CaughtWarnings warnings;
  options.iterations = 1;
  train({line, line}, options);
  EXPECT_THAT(warnings.messages(Warning::Kind::convergence),
              testing::ElementsAre(testing::HasSubstr("did not improve")));
}

TEST(TrainEnding, StoppingFarFromDoneIsOneWarningFromEveryDriver) {
  const Examples examples = sums_of_size(1);
  const auto warnings_of = [](const std::function<void()>& work) {
    const CaughtWarnings warnings;
    work();
    return warnings.messages(Warning::Kind::convergence);
  };
  using testing::ElementsAre, testing::HasSubstr;
  for (TrainOptions options : each_driver({.solver = "lbfgs", .iterations = 2, .compute = {"cpu"}})) {
    EXPECT_THAT(warnings_of([&] { train(examples, options); }), ElementsAre(HasSubstr("allow more iterations")));
    EXPECT_THAT(warnings_of([&] { cross_validate(examples, 3, options); }), ElementsAre(HasSubstr("in fold")));
    options.iterations = 100;
    EXPECT_THAT(warnings_of([&] { train(examples, options); }), ElementsAre());
    options.max_seconds = 0;
    EXPECT_THAT(warnings_of([&] { train(examples, options); }), ElementsAre(HasSubstr("allow more time")));
  }
}

}  // namespace
}  // namespace tandem
