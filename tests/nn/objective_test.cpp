#include "tandem/nn/objective.h"

#include <hwy/targets.h>

#include <cmath>

#include "core/random.h"
#include "nn/network.h"
#include "nn/plain_network.h"
#include "support/testing.h"
#include "tandem/core/threads.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

using Values = std::vector<double>;

ON_EVERY_DEVICE(ObjectiveTest);

TEST_P(ObjectiveTest, TinyNetworksAgreeWithPlainLoopsAndFiniteDifferences) {
  for (const Index rows : {1, 3001}) {
    expect_plain_gradient({"dense(5) tanh dense(3) sigmoid dense(2) tanh", 3, dtype(), device()}, rows, {});
    expect_plain_gradient({"dense(4) relu dense(3)", 2, dtype(), device()}, rows, {Loss::cross_entropy, 0.01});
  }
}

TEST_P(ObjectiveTest, MidSizeNetworksAgreeWithPlainLoopsAndFiniteDifferences) {
  for (const Index rows : {1, 777}) {
    expect_plain_gradient({"dense(18) sigmoid dense(11) tanh dense(1) sigmoid", 9, dtype(), device()}, rows, {});
    expect_plain_gradient({"dense(70) relu dense(10)", 7, dtype(), device()}, rows, {Loss::cross_entropy, 0.01});
  }
}

TEST_P(ObjectiveTest, WideNetworksAgreeWithPlainLoopsAndFiniteDifferences) {
  for (const Index rows : {1, 301}) {
    expect_plain_gradient({"dense(260) tanh dense(130) sigmoid dense(2) tanh", 131, dtype(), device()}, rows, {});
  }
  // The budget makes several blocks of the rows.
  expect_plain_gradient({"dense(700) relu dense(5)", 3, dtype(), device().with_memory_limit(3 << 20)}, 600,
                        {Loss::cross_entropy, 0.01});
}

// On a GPU these take the pass in registers, the pass by tiles and the pass by products.
TEST_P(ObjectiveTest, GatedUnitsAndBinaryCrossEntropyAgreeWithPlainLoops) {
  LossOptions options{.loss = Loss::binary_cross_entropy, .row_weights = Values(150)};
  std::ranges::generate(options.row_weights, [random = Random(0)]() mutable { return 3 * random.uniform(); });
  const Network tiny("dense(4) silu dense(2) gelu", 3, dtype(), device());
  expect_plain_gradient(tiny, 150, options);
  expect_plain_curvature(tiny, 150, options);
  const Network tiled("dense(70) gelu dense(9) tanh dense(10) silu", 5, dtype(), device());
  expect_plain_gradient(tiled, 150, options);
  expect_plain_products(tiled, 150, options, CurvatureForm::matrix_free);
  expect_plain_gradient({"dense(260) silu dense(130) gelu dense(2) silu", 131, dtype(), device()}, 150, options);
}

TEST_P(ObjectiveTest, HugeGatedSumsHaveFiniteSlopes) {
  for (const char* text : {"dense(1) silu", "dense(1) gelu"}) {
    const Network network(text, 1, dtype(), device());
    network.parameters().copy_from(matrix_of({{1, 0}}));
    EXPECT_TRUE(is_close(network.derivatives(matrix_of({{-1e30}, {0}, {1e30}}))[0], {0, 0.5, 1}, epsilon())) << text;
  }
}

TEST_P(ObjectiveTest, BinaryCrossEntropyTakesHugeLogitsAndCountsRowsWithAnyWrongLabel) {
  const Network network("dense(2)", 1, dtype(), device());
  const Matrix& weights = network.parameters();
  weights.copy_from(matrix_of({{1, 1, 0, -1}}));
  const Matrix inputs = matrix_of({{1000}, {-1000}, {1000}, {-1000}});
  const Matrix targets = matrix_of({{1, 1}, {0, 0}, {1, 0}, {1, 1}});
  NetworkObjective objective(network, inputs, targets, {Loss::binary_cross_entropy});
  EXPECT_EQ(value_of(objective, weights), (999 + 1000 + 1001) / 4.0);
  EXPECT_TRUE(is_close(gradient_of(objective, weights), {250, 500, -0.25, 0}, 0));
  NetworkObjective errors(network, inputs, targets, {.loss = Loss::binary_cross_entropy, .counts_errors = true});
  EXPECT_EQ(value_of(errors, weights), 2);
}

TEST_P(ObjectiveTest, ThePoissonLossAgreesWithPlainLoops) {
  LossOptions options{.loss = Loss::poisson, .row_weights = Values(150)};
  std::ranges::generate(options.row_weights, [random = Random(0)]() mutable { return 3 * random.uniform(); });
  const Network tiny("dense(4) tanh dense(2)", 3, dtype(), device());
  expect_plain_gradient(tiny, 150, options);
  expect_plain_curvature(tiny, 150, options);
  const Network tiled("dense(70) tanh dense(10) tanh", 5, dtype(), device());
  expect_plain_gradient(tiled, 150, options);
  expect_plain_products(tiled, 150, options, CurvatureForm::matrix_free);
  expect_plain_gradient({"dense(260) tanh dense(130) tanh dense(2)", 131, dtype(), device()}, 150, {Loss::poisson});
}

TEST_P(ObjectiveTest, ThePoissonLossTakesHugeOutputs) {
  const Network network("dense(1)", 1, dtype(), device());
  const Matrix& weights = network.parameters();
  weights.copy_from(matrix_of({{1, 1000}}));  // The rows that pad a block have the output 1000 too.
  NetworkObjective high(network, matrix_of({{1}}), matrix_of({{0}}), {Loss::poisson});
  const double slope = std::exp(30.0);
  EXPECT_NEAR(value_of(high, weights), 972 * slope, 16 * epsilon() * 972 * slope);
  EXPECT_TRUE(is_close_to_largest(gradient_of(high, weights), {slope, slope}, 16 * epsilon()));
  NetworkObjective low(network, matrix_of({{-2000}, {-2000}}), matrix_of({{0}, {1}}), {Loss::poisson});
  EXPECT_EQ(value_of(low, weights), 999 / 2.0);
  EXPECT_TRUE(is_close(gradient_of(low, weights), {1000, -0.5}, 0));
}

TEST_P(ObjectiveTest, ACountOfErrorsHasNoPenalty) {
  const Network network("dense(2)", 1, dtype(), device());
  network.parameters().copy_from(matrix_of({{1, -1, 0, 0}}));
  NetworkObjective objective(network, matrix_of({{1}, {2}, {-1}}), matrix_of({{1, 0}, {0, 1}, {0, 1}}),
                             {.l2 = 0.25, .counts_errors = true});
  EXPECT_EQ(value_of(objective, network.parameters()), 1);
}

TEST_P(ObjectiveTest, WeightedRowsAndHubersLossAgreeWithPlainLoops) {
  LossOptions options{.loss = Loss::huber, .huber_delta = 0.4, .row_weights = Values(90)};
  std::ranges::generate(options.row_weights, [random = Random(0)]() mutable { return 3 * random.uniform(); });
  expect_plain_gradient({"dense(5) tanh dense(3) sigmoid dense(2) tanh", 3, dtype(), device()}, 90, options);
  expect_plain_gradient({"dense(18) sigmoid dense(11) tanh dense(1) sigmoid", 9, dtype(), device()}, 90, options);
  expect_plain_gradient({"dense(260) tanh dense(130) sigmoid dense(2) tanh", 131, dtype(), device()}, 90, options);
}

TEST_P(ObjectiveTest, GaussNewtonProductsAgreeWithTheJacobian) {
  for (const Index units : {4, 40}) {
    const Network network("dense(" + std::to_string(units) + ") tanh dense(9) relu dense(3)", 5, dtype(), device());
    const Matrix& weights = network.parameters();
    NetworkObjective objective(network, random_matrix(70, 5, 0), random_matrix(70, 3, 1));
    LeastSquaresObjective& squares = objective;
    const Matrix factor = weights.create(squares.factor_rows(), weights.cols());
    squares.factor(weights, 0, factor);
    const Matrix direction = random_matrix(1, weights.cols(), 2);
    const Values expected = (direction * transpose(factor) * factor).to_vector<double>();
    objective.set_curvature(weights, {}, CurvatureForm::automatic);
    EXPECT_TRUE(is_close_to_largest(column_sums(objective.gauss_newton(direction)), expected, 64 * epsilon())) << units;
  }
}

TEST_P(ObjectiveTest, PairsOfLayersGiveTheJacobiansGramMatrix) {
  // The budget makes several blocks of the rows.
  for (const Device& home : {device(), device().with_memory_limit(32 << 20)}) {
    const Network network("dense(40) tanh dense(9) relu dense(3)", 5, dtype(), home);
    const Matrix& weights = network.parameters();
    const Index rows = 2503;
    NetworkObjective objective(network, random_matrix(rows, 5, 0), random_matrix(rows, 3, 1), {Loss::cross_entropy});
    LeastSquaresObjective& squares = objective;
    const Matrix factor(squares.factor_rows(), weights.cols(), dtype(), device());
    squares.factor(weights, 0, factor);
    const Matrix exact = factor.to(Device()).to(Dtype::float64);
    const Matrix expected = transpose(exact) * exact;
    expected.generate([&](Index row, Index col) { return col <= row ? expected.at(row, col) : 0; });
    const Matrix gram = factor.create(weights.cols());
    ASSERT_TRUE(squares.gram(weights, gram));
    EXPECT_TRUE(is_close_to_largest(gram, expected.to_vector<double>(), 64 * epsilon()));
  }
}

TEST_P(ObjectiveTest, Tf32StaysNearFloat32) {
  if (device().info().kind != DeviceKind::cuda || dtype() != Dtype::float32) GTEST_SKIP() << "only CUDA has TF32";
  const Network coarse("dense(64) tanh dense(37) sigmoid dense(3)", 13, dtype(), device().with_tf32());
  const Network fine = coarse.to(device(), dtype());
  const Matrix inputs = random_matrix(777, 13, 0);
  const Matrix direction = random_matrix(1, fine.parameters().cols(), 1);
  const auto results = [&](const Network& network) {
    NetworkObjective objective(network, inputs, random_matrix(777, 3, 2));
    objective.set_curvature(network.parameters(), {}, CurvatureForm::automatic);
    return std::array{network(inputs), gradient_of(objective, network.parameters()),
                      column_sums(objective.gauss_newton(direction))};
  };
  const std::array actual = results(coarse);
  const std::array expected = results(fine);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    EXPECT_TRUE(is_close_to_largest(actual[i], expected[i].to_vector<double>(), 4e-3)) << i;
  }
  fill(inputs, std::nan(""));
  EXPECT_TRUE(std::isnan(coarse(inputs).at(0, 0)));
}

TEST_P(ObjectiveTest, TheWayOfLaunchingChangesOnlyTheRounding) {
  // Each size of group is another kernel to compile, so the precisions share them out.
  const Tuning tuning{.group_size = dtype() == Dtype::float32 ? 64 : 128, .rows_per_launch = 100};
  const Device tuned = device().with_tuning(tuning);
  expect_plain_gradient({"dense(5) tanh dense(3) sigmoid dense(2) tanh", 3, dtype(), tuned}, 333, {});
  const Device narrow = device().with_tuning({.rows_per_launch = 4});
  expect_plain_gradient({"dense(260) tanh dense(130) sigmoid dense(2) tanh", 131, dtype(), narrow}, 9, {});
  if (dtype() == Dtype::float32)
    expect_plain_gradient({"dense(70) relu dense(10)", 7, dtype(), tuned}, 333, {Loss::cross_entropy, 0.01});
  EXPECT_TRUE(throws<OptionError>([] { device().with_tuning({.group_size = 100}); }, "64, 128 or 256"));
}

TEST_P(ObjectiveTest, DeepNetworksAgreeWithPlainLoopsAndFiniteDifferences) {
  std::string text;
  for (int layer = 0; layer < 12; ++layer) text += "dense(3) tanh ";
  expect_plain_gradient({text, 2, dtype(), device()}, 20, {});
}

TEST_P(ObjectiveTest, ManyBlocksOfRowsAddUp) {
  for (const char* text :
       {"dense(5) tanh dense(3) sigmoid dense(2) tanh", "dense(18) sigmoid dense(11) tanh dense(1) sigmoid"}) {
    const Network network(text, std::string_view(text).ends_with("tanh") ? 3 : 9, dtype(), device());
    const Matrix inputs = random_matrix(100, network.inputs(), 0);
    const Matrix targets = random_matrix(100, network.outputs(), 1);
    NetworkObjective objective(network, inputs, targets);
    const Matrix repeats(1, 80'000, Dtype::int64, device());
    repeats.generate([](Index, Index i) { return i % 100; });
    const Values once = gradient_of(objective, network.parameters()).to_vector<double>();
    EXPECT_TRUE(
        is_close(column_sums(objective.evaluate_rows(network.parameters(), repeats).gradient), once, 256 * epsilon()));
  }
}

TEST_P(ObjectiveTest, HugeSumsSaturateAndNaNIsNotHidden) {
  const Matrix inputs = matrix_of({{-1e30}, {1e30}, {std::nan("")}});
  const double nan = std::nan("");
  for (const auto& [text, expected] : {std::pair<const char*, Values>{"dense(1) tanh", {-1, 1, nan}},
                                       {"dense(1) sigmoid", {0, 1, nan}},
                                       {"dense(1) relu", {0, 1e30, nan}},
                                       {"dense(1) silu", {0, 1e30, nan}},
                                       {"dense(1) gelu", {0, 1e30, nan}}}) {
    const Network network(text, 1, dtype(), device());
    network.parameters().copy_from(matrix_of({{1, 0}}));
    EXPECT_TRUE(is_close(network(inputs.to(Device())), expected, epsilon())) << text;
  }
}

TEST_P(ObjectiveTest, NamesWhatDoesNotFit) {
  const Network network("dense(1)", 2, dtype(), device());
  EXPECT_EQ(network(random_matrix(0, 2, 0)).rows(), 0);
  EXPECT_TRUE(throws<ShapeError>([&] { network(random_matrix(1, 3, 0)); }, "3 columns but the network takes 2"));
  EXPECT_TRUE(throws<ShapeError>([&] { NetworkObjective(network, random_matrix(0, 2, 0), random_matrix(0, 1, 0)); },
                                 "no rows"));
  EXPECT_TRUE(throws<ShapeError>([&] { NetworkObjective(network, random_matrix(4, 2, 0), random_matrix(3, 1, 0)); },
                                 "targets must be 4 x 1"));
  EXPECT_TRUE(throws<OptionError>(
      [&] { NetworkObjective(network, random_matrix(1, 2, 0), random_matrix(1, 1, 0), {Loss::cross_entropy}); },
      "one output"));
}

TEST(ObjectiveOnCpu, AgreesWithEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const Dtype dtype : {Dtype::float32, Dtype::float64}) {
      expect_plain_gradient({"dense(13) tanh dense(8) sigmoid dense(3)", 7, dtype}, 333, {Loss::cross_entropy});
      expect_plain_gradient({"embed(numbers=3,plain=1,category=3) dense(13) silu dense(3) gelu", 7, dtype}, 33,
                            {Loss::binary_cross_entropy});
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(ObjectiveOnCpu, TheNumberOfThreadsChangesNoBit) {
  const Network network("dense(200) relu dense(2)", 150);
  NetworkObjective objective(network, uniform_noise(3000, 150, network.parameters(), 0),
                             uniform_noise(3000, 2, network.parameters(), 1));
  set_thread_limit(1);
  const Values alone = gradient_of(objective, network.parameters()).to_vector<double>();
  set_thread_limit(0);
  EXPECT_EQ(gradient_of(objective, network.parameters()).to_vector<double>(), alone);
}

TEST(NetworkStart, TheOtherInitializersDrawAsDescribed) {
  const Network network("dense(9) tanh dense(1)", 2, Dtype::float64);
  network.initialize(0, Initializer::consistent, 0, 1);
  EXPECT_THAT(network.parameters().to_vector<double>(),
              testing::IsSupersetOf({0.9321676497189718, 0.12120441489881008}));
  network.initialize(0, Initializer::range, 2, 3);
  EXPECT_THAT(network.parameters().to_vector<double>(), testing::Each(testing::AllOf(testing::Ge(2), testing::Lt(3))));
  network.initialize(0, Initializer::nguyen_widrow);
  const Values w = network.parameters().to_vector<double>();
  EXPECT_NEAR(std::hypot(w[0], w[1], w[18]), 0.7 * 3, 1e-12);
}

TEST(NetworkText, ReadsBackAndNamesMistakes) {
  EXPECT_EQ(to_string(Network(" dense ( 4 )relu\ndense(2) linear", 3)), "dense(4) relu dense(2)");
  EXPECT_EQ(Network("dense(6) tanh dense(2)", 10).parameters().cols(), 80);
  for (const auto& [text, message] : {std::pair{"", "needs a layer"},
                                      {"tanh", "must follow"},
                                      {"dense(2) relu tanh", "must follow"},
                                      {"dense", "needs its size"},
                                      {"dense(0)", "not '0'"},
                                      {"dense(2) mish", "unknown layer 'mish'"},
                                      {"dense(9000000000000000000)", "more than"}}) {
    EXPECT_TRUE(throws<OptionError>([text] { Network(text, 3); }, message));
  }
}

}  // namespace
}  // namespace tandem
