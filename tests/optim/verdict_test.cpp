// How runs end, and how they go on.

#include <chrono>
#include <thread>

#include "matrix/operations/symmetric.h"
#include "optim/fixtures.h"
#include "support/testing.h"
#include "support/warnings.h"
#include "tandem/nn/objective.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ON_EVERY_DEVICE(VerdictTest);

TEST_P(VerdictTest, ALossThatBlowsUpIsAnErrorEvenWhileFinite) {
  const Network network("dense(1)", 1, dtype(), device());
  const Matrix inputs = random_matrix(32, 1, 0);
  NetworkObjective objective(network, inputs, inputs);
  const auto expect_error = [&](const auto& options) {
    network.initialize(0);
    const std::vector<double> start = network.parameters().to_vector<double>();
    const auto run = [&] {
      minimize(objective, network.parameters(), options, {.max_iterations = 6, .keep_best = true});
    };
    EXPECT_TRUE(throws<DivergenceError>(run, "diverged: the loss grew from")) << typeid(options).name();
    EXPECT_EQ(network.parameters().to_vector<double>(), start);
  };
  expect_error(SgdOptions{.learning_rate = 10});
  expect_error(BackpropOptions{.learning_rate = 10});
  expect_error(AdamOptions{.learning_rate = 1e4});
}

TEST_P(VerdictTest, EverySolverWarnsAtALimitFarFromDoneAndNotOnceDone) {
  const Network network("dense(1)", 3, dtype(), device());
  const Matrix inputs = random_matrix(32, 3, 0);
  NetworkObjective objective(network, inputs, inputs * matrix_of({{1}, {-2}, {3}}) + random_matrix(32, 1, 1));
  const auto expect_verdicts = [&](const auto& options) {
    const CaughtWarnings warnings;
    const auto verdict = [&](const Stopping& stopping) {
      return minimize(objective, network.parameters(), options, stopping).verdict;
    };
    network.initialize(0);
    EXPECT_EQ(verdict({.max_seconds = 0}), Verdict::unfinished);
    EXPECT_EQ(verdict({.max_iterations = 1}), Verdict::unfinished) << typeid(options).name();
    EXPECT_EQ(verdict({.max_iterations = 1, .is_planned = true}), Verdict::sound) << typeid(options).name();
    EXPECT_EQ(verdict({}), Verdict::sound) << typeid(options).name();
    EXPECT_THAT(warnings.messages(Warning::Kind::convergence),
                ElementsAre(HasSubstr("raise max_seconds"), HasSubstr("raise max_iterations")));
  };
  expect_verdicts(RpropOptions{});
  expect_verdicts(ManhattanOptions{0.05});
  expect_verdicts(BackpropOptions{.learning_rate = 0.05, .momentum = 0.5});
  expect_verdicts(QuickpropOptions{});
  expect_verdicts(SgdOptions{.learning_rate = 0.1});
  expect_verdicts(AdamOptions{.learning_rate = 0.1});
  expect_verdicts(NewtonOptions{.curvature_rows = 32});
  expect_verdicts(LbfgsOptions{});
  expect_verdicts(LmOptions{});
}

TEST_P(VerdictTest, AWrongGradientIsNotConvergenceButAMinimumIs) {
  const CaughtWarnings warnings;
  const Matrix minimum = random_matrix(1, 3, 0);
  const auto expect_verdicts = [&](const auto& options) {
    for (const double factor : {1.0, 0x1p-19, 0x1p-80}) {
      ScaledSquares squares(random_matrix(12, 3, 1), minimum, factor);
      const Matrix weights = random_matrix(1, 3, 2);
      squares.slope_sign = -1;
      EXPECT_EQ(squares.solve(weights, options).verdict, Verdict::no_progress) << typeid(options).name() << factor;
      squares.slope_sign = 1;
      squares.solve(weights, options);
      EXPECT_EQ(squares.solve(weights, options).verdict, Verdict::sound) << typeid(options).name() << factor;
    }
  };
  expect_verdicts(LmOptions{});
  expect_verdicts(LbfgsOptions{});
  expect_verdicts(NewtonOptions{});
  EXPECT_EQ(warnings.messages(Warning::Kind::convergence).size(), 9);
}

TEST_P(VerdictTest, ARunGoesOnFromWhatItCarriesOrUnderAHigherLimit) {
  const Network network("dense(4) tanh dense(1)", 2, dtype(), device());
  NetworkObjective objective(network, random_matrix(40, 2, 1), random_matrix(40, 1, 2));
  const Matrix& weights = network.parameters();
  const auto expect_same = [&](const auto& options, bool carries_all) {
    const auto run = [&](Stopping stopping) {
      stopping.reports_verdict = false;
      minimize(objective, weights, options, stopping);
      return weights.to_vector<double>();
    };
    network.initialize(0);
    const std::vector<double> whole = run({.max_iterations = 6});
    SolverState carried = {{"adam_moments", Matrix(2, 3, dtype())}}, last;
    network.initialize(0);
    run({.max_iterations = 3, .checkpoint = [&](const SolverState& state) { last = state; }, .carried = &carried});
    EXPECT_EQ(run({.max_iterations = 3, .carried = &carried}) == whole, carries_all) << typeid(options).name();
    EXPECT_EQ(run({.max_iterations = 6, .resume = &last}), whole) << typeid(options).name();
  };
  expect_same(RpropOptions{.variant = RpropVariant::plus}, true);
  expect_same(SgdOptions{.momentum = 0.9, .batch_size = 7}, true);
  expect_same(AdamOptions{.batch_size = 7}, true);
  expect_same(LmOptions{}, true);
  expect_same(LbfgsOptions{}, false);
}

TEST_P(VerdictTest, AnnealingStartsOverInACarriedRun) {
  ScaledSquares squares(matrix_of({{1}}), matrix_of({{1e4}}));
  const Matrix weights = matrix_of({{0}});
  SolverState carried;
  for (const double runs : {1, 2}) {
    squares.solve(weights, AdamOptions{.learning_rate = 1, .anneal = true}, {.max_iterations = 4, .carried = &carried});
    EXPECT_NEAR(weights.at(0, 0), runs * (1 + 0.75 + 0.5 + 0.25), 1e-3);
  }
}

TEST(Cancelling, TheGramMatrixAndItsFactorAreLeftUndone) {
  const Network network("dense(24) tanh dense(24) tanh dense(4)", 2, Dtype::float32, Device());
  const Matrix inputs(16, 2, Dtype::float32), targets(16, 4, Dtype::float32);
  fill(inputs, 1);
  fill(targets, 1);
  NetworkObjective objective(network, inputs, targets);
  const Index size = network.parameters().cols();
  const Matrix square(size, size, Dtype::float32);
  int questions = 0;
  const auto twice = [&] { return ++questions <= 2; };
  LeastSquaresObjective& squares = objective;
  ASSERT_TRUE(squares.gram(network.parameters(), square, twice));
  EXPECT_EQ(square.at(size - 1, size - 1), 0);

  questions = 0;
  add_to_diagonal(square, 4);
  factor_cholesky(square, twice);
  EXPECT_EQ(questions, 3);
  EXPECT_EQ(square.at(size - 1, size - 1), 4);
}

TEST(Cancelling, ALineSearchEndsAtItsNextTrial) {
  ScaledSquares squares(Matrix(1, 1, std::vector{1.0}), Matrix(1, 1, std::vector{0.0}));
  squares.slope_sign = -1;
  const auto expect_cancelled = [&](const auto& options, int quiet_reports) {
    int reports = 0;
    const auto progress = [&](const Progress&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));  // Or the next report would be skipped.
      return ++reports <= quiet_reports;
    };
    EXPECT_EQ(squares.solve(Matrix(1, 1, std::vector{1.0}), options, {.progress = progress}).stop_reason,
              StopReason::interrupted);
  };
  expect_cancelled(LbfgsOptions{}, 1);
  expect_cancelled(NewtonOptions{}, 5);
}

}  // namespace
}  // namespace tandem
