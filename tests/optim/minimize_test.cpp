#include "tandem/optim/minimize.h"

#include <cmath>
#include <set>

#include "optim/rules.h"
#include "support/testing.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"

namespace tandem {
namespace {

using Values = std::vector<double>;

// |weights - minimum|^2, which is no network and has a part for each weight's loss.
class Bowl final : public SampledObjective {
 public:
  explicit Bowl(Matrix minimum)
      : minimum_(std::move(minimum)), squares_(minimum_.create()), gradient_(minimum_.create()) {}

  Evaluation evaluate(const Matrix& weights) override {
    add(weights, minimum_, squares_, 1, -1);
    add(squares_, squares_, gradient_);
    multiply_elements(squares_, squares_, squares_);
    return {squares_.reshape(squares_.cols(), 1), gradient_};
  }
  Index rows() const override { return 100; }
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& /*rows*/) override { return evaluate(weights); }

 private:
  Matrix minimum_, squares_, gradient_;
};

ON_EVERY_DEVICE(MinimizeTest);

TEST_P(MinimizeTest, EveryRpropVariantFindsTheBottomOfABowl) {
  const Matrix minimum = random_matrix(1, 700, 0);
  Bowl bowl(minimum);
  for (const char* name : {"rprop+", "rprop-", "irprop+", "irprop-"}) {
    const Matrix weights = random_matrix(1, 700, 1);
    const Summary summary = minimize(bowl, weights, {.variant = parse_rprop_variant(name)}, {.max_iterations = 120});
    EXPECT_TRUE(is_close(weights, minimum.to_vector<double>(), 2e-6)) << name;
    EXPECT_EQ(summary.stop_reason, StopReason::iteration_limit);
    EXPECT_EQ(summary.iterations, 120);
    EXPECT_EQ(summary.history.size(), 120);
    EXPECT_EQ(summary.initial_loss, summary.history[0].loss);
  }
}

TEST_P(MinimizeTest, RpropStepsStayWithinTheirLimits) {
  Bowl far(matrix_of({{1000}}));
  const Matrix weights = matrix_of({{0}});
  minimize(far, weights, {.initial_step = 1, .max_step = 4, .growth = 2}, {.max_iterations = 5});
  EXPECT_EQ(weights.at(0, 0), 1 + 2 + 4 + 4 + 4);

  // It overshoots each time, so the step would halve for ever.
  Bowl near(matrix_of({{1.0 / 3}}));
  fill(weights, 0);
  const Summary summary = minimize(
      near, weights, {.variant = RpropVariant::minus, .initial_step = 0.5, .min_step = 0.25}, {.max_iterations = 50});
  EXPECT_EQ(weights.at(0, 0), 0.25);
  EXPECT_NEAR(summary.history.back().loss, std::pow(0.5 - 1.0 / 3, 2), epsilon());
}

TEST_P(MinimizeTest, SgdFollowsItsFormula) {
  Bowl bowl(matrix_of({{3}}));
  const Matrix weights = matrix_of({{1}});
  const SgdOptions options{.learning_rate = 0.01, .decay = 0.1, .momentum = 0.5, .batch_size = 3};
  EXPECT_EQ(minimize(bowl, weights, options, {.max_iterations = 2}).iterations, 2);
  double weight = 1;
  double velocity = 0;
  for (int t = 0; t < 2 * 34; ++t) weight += velocity = 0.5 * velocity - 2 * (weight - 3) * 0.01 / (1 + 0.1 * t);
  EXPECT_TRUE(is_close(weights, {weight}, 16 * epsilon()));
}

TEST_P(MinimizeTest, ATinyEpsilonStillKeepsAdamFromDividingByZero) {
  Bowl bowl(matrix_of({{0, 1}}));
  const Summary summary = minimize(bowl, matrix_of({{0, 0}}), AdamOptions{.epsilon = 1e-300}, {.max_iterations = 2});
  EXPECT_LT(summary.final_loss, summary.initial_loss);
}

TEST_P(MinimizeTest, AdamFollowsItsFormulaAndCorrectsByTheStep) {
  Bowl bowl(matrix_of({{3}}));
  const Matrix weights = matrix_of({{1}});
  minimize(bowl, weights, AdamOptions{.learning_rate = 0.01, .batch_size = 3}, {.max_iterations = 2});
  double weight = 1;
  double mean = 0;
  double square = 0;
  for (int k = 1; k <= 2 * 34; ++k) {
    const double gradient = 2 * (weight - 3);
    mean = 0.9 * mean + 0.1 * gradient;
    square = 0.999 * square + 0.001 * gradient * gradient;
    weight -= 0.01 * (mean / (1 - std::pow(0.9, k))) / (std::sqrt(square / (1 - std::pow(0.999, k))) + 1e-8);
  }
  // 1 - 0.999^k loses three digits.
  EXPECT_TRUE(is_close(weights, {weight}, 100 * epsilon()));
}

TEST_P(MinimizeTest, StopsAtTheFirstLossBelowTheTarget) {
  Bowl bowl(random_matrix(1, 5, 0));
  const Matrix weights = random_matrix(1, 5, 1);
  const Summary summary = minimize(bowl, weights, RpropOptions{}, {.max_iterations = 1000, .target_loss = 1e-3});
  EXPECT_EQ(summary.stop_reason, StopReason::target_loss);
  EXPECT_GE(summary.history.back().loss, 1e-3);
  EXPECT_LT(summary.final_loss, 1e-3);
  EXPECT_NEAR(value_of(bowl, weights), summary.final_loss, 1e-3 * 8 * epsilon());
}

TEST_P(MinimizeTest, ValidationStopsTheRunAndKeepsItsBest) {
  Bowl training(matrix_of({{100}}));
  Bowl validation(matrix_of({{3.25}}));
  const Matrix weights = matrix_of({{0}});
  const Summary summary =
      minimize(training, weights, {.initial_step = 1, .growth = 1}, {.validation = &validation, .patience = 7});
  EXPECT_EQ(summary.stop_reason, StopReason::no_improvement);
  EXPECT_EQ(std::pair(summary.kept_iteration, summary.iterations), (std::pair<Index, Index>(3, 10)));
  EXPECT_EQ(weights.at(0, 0), 3);
  EXPECT_EQ(summary.validation_loss, 0.0625);
  EXPECT_EQ(summary.final_loss, 97 * 97);
}

TEST_P(MinimizeTest, KeepsTheLastWeightsUnlessAskedForTheBest) {
  Bowl bowl(matrix_of({{1.25}}));
  for (const bool keep_best : {false, true}) {
    const Matrix weights = matrix_of({{0}});
    minimize(bowl, weights, {.initial_step = 1, .growth = 1}, {.max_iterations = 2, .keep_best = keep_best});
    EXPECT_EQ(weights.at(0, 0), keep_best ? 1 : 2);
  }
}

TEST_P(MinimizeTest, TimeAndCancellingEndAnEndlessRunWithTheBestWeights) {
  Bowl bowl(random_matrix(1, 5, 0));
  constexpr Index endless = std::numeric_limits<Index>::max();
  const auto until_improved = [](const Progress& now) { return now.done < 3; };
  for (const bool is_adam : {false, true}) {
    for (const auto& [stopping, reason] :
         {std::pair{Stopping{.max_iterations = endless, .max_seconds = 0.1}, StopReason::time_limit},
          {Stopping{.max_iterations = endless, .progress = until_improved}, StopReason::interrupted}}) {
      const Matrix weights = random_matrix(1, 5, 1);
      const Summary summary = is_adam ? minimize(bowl, weights, AdamOptions{.batch_size = 7}, stopping)
                                      : minimize(bowl, weights, RpropOptions{}, stopping);
      EXPECT_EQ(summary.stop_reason, reason);
      EXPECT_NEAR(value_of(bowl, weights), summary.final_loss, 8 * epsilon() * summary.final_loss);
      for (const Iteration& iteration : summary.history) ASSERT_GE(iteration.loss, summary.final_loss);
    }
  }
}

TEST_P(MinimizeTest, AHistoryLongerThanItsRingIsWhole) {
  Bowl bowl(matrix_of({{4000}}));
  const Summary summary = minimize(bowl, matrix_of({{0}}), {.initial_step = 1, .growth = 1}, {.max_iterations = 3000});
  for (int i = 0; i < 3000; ++i) ASSERT_EQ(summary.history.at(i).loss, (4000 - i) * (4000 - i));
}

TEST_P(MinimizeTest, ADivergingRunThrowsAndLeavesFiniteWeights) {
  Bowl bowl(matrix_of({{3}}));
  const Matrix weights = matrix_of({{1}});
  EXPECT_TRUE(throws<DivergenceError>([&] { minimize(bowl, weights, SgdOptions{.learning_rate = 1e6}); }, "diverged"));
  EXPECT_EQ(weights.at(0, 0), 1);
}

TEST_P(MinimizeTest, OneSeedGivesOneModelAndDevicesDifferByRounding) {
  const auto train = [](const Device& where, std::uint64_t seed) {
    const Network network("dense(5) tanh dense(3) sigmoid dense(2) tanh", 3, dtype(), where);
    NetworkObjective objective(network, random_matrix(300, 3, 0), random_matrix(300, 2, 1), {.l2 = 0.01});
    minimize(objective, network.parameters(), SgdOptions{.learning_rate = 0.1, .batch_size = 10, .seed = seed},
             {.max_iterations = 3});
    return network.parameters();
  };
  const Values weights = train(device(), 1).to_vector<double>();
  EXPECT_TRUE(is_close(train(device(), 1), weights, 0));
  EXPECT_TRUE(is_close(train(Device(), 1), weights, 64 * epsilon()));
  EXPECT_FALSE(is_close(train(device(), 2), weights, 1e-3));
}

TEST_P(MinimizeTest, AWideNetworkTrainsAsOnTheCpu) {
  const auto train = [](const Device& where) {
    const Network network("dense(400) tanh dense(2)", 400, dtype(), where);
    NetworkObjective objective(network, random_matrix(256, 400, 0), random_matrix(256, 2, 1));
    const Index epochs = device().info().is_gpu ? 60 : 2;  // Enough for a GPU to record and replay its steps.
    minimize(objective, network.parameters(), SgdOptions{.learning_rate = 0.003, .batch_size = 256},
             {.max_iterations = epochs});
    const Summary summary =
        minimize(objective, network.parameters(), {.initial_step = 1e-5, .max_step = 1e-5}, {.max_iterations = epochs});
    EXPECT_LT(summary.final_loss, summary.initial_loss);
    return summary.final_loss;
  };
  EXPECT_NEAR(train(device()), train(Device()), 1e-4);
}

TEST_P(MinimizeTest, NamesTheCauseOfBadInput) {
  Bowl bowl(matrix_of({{3}}));
  const Matrix weights = matrix_of({{1}});
  EXPECT_EQ(minimize(bowl, weights, RpropOptions{}, {.max_iterations = 0}).final_loss, 4);
  EXPECT_TRUE(
      throws<OptionError>([&] { minimize(bowl, weights, {.initial_step = 60}); }, "initial step must be between"));
  EXPECT_TRUE(
      throws<OptionError>([&] { minimize(bowl, weights, SgdOptions{.learning_rate = 0}); }, "rate must be a positive"));
  EXPECT_TRUE(throws<OptionError>([&] { minimize(bowl, weights, AdamOptions{.batch_size = 0}); }, "batch size"));
  EXPECT_TRUE(
      throws<OptionError>([&] { minimize(bowl, weights, RpropOptions{}, {.max_iterations = -1}); }, "iterations"));
  EXPECT_TRUE(throws<DataError>([&] { minimize(bowl, matrix_of({{std::nan("")}})); }, "not finite at the start"));
}

TEST(Batches, HoldDistinctRowsDrawnEvenly) {
  for (const Index rows : {1, 2, 17, 1000}) {
    std::set<Index> drawn;
    for (Index place = 0; place < rows; ++place) drawn.insert(Rules<float>::drawn_row(5, 1, place, rows));
    EXPECT_EQ(std::ssize(drawn), rows);
    EXPECT_EQ(*drawn.rbegin(), rows - 1);
  }
  std::array<int, 10> counts{};
  for (Index step = 0; step < 100'000; ++step) ++counts.at(Rules<float>::drawn_row(0, step, 3, 10));
  for (const int count : counts) EXPECT_NEAR(count, 10'000, 400);  // Four standard deviations.
}

}  // namespace
}  // namespace tandem
