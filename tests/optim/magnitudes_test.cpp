// The size of an objective, or of the data, changes no answer.

#include "model/preprocess/features.h"
#include "optim/fixtures.h"
#include "support/testing.h"
#include "support/warnings.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

Matrix multiplied_by(double factor, const Matrix& values) {
  const Matrix product = values.create();
  add(values, values, product, factor, 0);
  return product;
}

ON_EVERY_DEVICE(SolverMagnitudeTest);

// The other solvers have a learning rate, which is in the objective's units.
TEST_P(SolverMagnitudeTest, AMultipliedObjectiveHasTheSameMinimum) {
  const CaughtWarnings warnings;
  for (std::uint64_t seed = 0; seed < (device().is_cpu() ? 9 : 3); seed += 3) {
    const Matrix minimum = random_matrix(1, 3, seed);
    const auto expect_minimum = [&](const auto& options, Index iterations, double tolerance) {
      for (const double factor : {1.0, 0x1p-80, 0x1p-19, 0x1p40}) {
        ScaledSquares squares(random_matrix(12, 3, seed + 1), minimum, factor);
        const Matrix weights = random_matrix(1, 3, seed + 2);
        squares.solve(weights, options, {.max_iterations = iterations});
        EXPECT_TRUE(is_close(weights, minimum.to_vector<double>(), tolerance))
            << typeid(options).name() << " times " << factor << ", seed " << seed;
      }
    };
    expect_minimum(LmOptions{}, 100, 64 * epsilon());
    expect_minimum(LmOptions{.bayesian = true}, 100, 64 * epsilon());
    expect_minimum(LbfgsOptions{}, 100, 64 * epsilon());
    expect_minimum(NewtonOptions{}, 100, 64 * epsilon());
    expect_minimum(RpropOptions{}, 100, 1e-5);
    expect_minimum(ManhattanOptions{0.03}, 100, 0.1);
    expect_minimum(AdamOptions{.learning_rate = 0.1, .beta1 = 0.5, .anneal = true}, 100, 1e-3);
  }
  EXPECT_THAT(warnings.messages(Warning::Kind::convergence), testing::IsEmpty());
}

TEST_P(SolverMagnitudeTest, LevenbergMarquardtTakesEachWeightInItsOwnUnit) {
  const Matrix units = matrix_of({{0x1p-40, 1, 0x1p40}});
  const Matrix inverse = matrix_of({{0x1p40, 1, 0x1p-40}});
  const Matrix jacobian = random_matrix(12, 3, 0);
  scale_columns(jacobian, inverse);
  ScaledSquares squares(jacobian, units);
  for (const double start : {0.0, 3.0}) {
    const Matrix weights = multiplied_by(start, units);
    squares.solve(weights, LmOptions{});
    scale_columns(weights, inverse);
    EXPECT_TRUE(is_close(weights, {1, 1, 1}, 64 * epsilon())) << start;
  }
}

TEST_P(SolverMagnitudeTest, AMultipliedRunResumes) {
  const auto expect_same = [&](const auto& options) {
    ScaledSquares squares(random_matrix(12, 3, 1), random_matrix(1, 3, 0), 0x1p-80);
    std::vector<SolverState> states;
    Stopping stopping{.max_iterations = 4,
                      .callback = [](Index, const Iteration&) { return true; },
                      .checkpoint = [&](const SolverState& state) { states.push_back(state); },
                      .checkpoint_seconds = 0,
                      .is_planned = true};
    const Matrix whole = random_matrix(1, 3, 2);
    squares.solve(whole, options, stopping);
    stopping.checkpoint = nullptr;
    stopping.resume = &states.at(2);
    const Matrix resumed = multiplied_by(64, whole);
    squares.solve(resumed, options, stopping);
    EXPECT_EQ(resumed.to_vector<double>(), whole.to_vector<double>()) << typeid(options).name();
  };
  expect_same(LmOptions{});
  expect_same(LbfgsOptions{});
  expect_same(NewtonOptions{});
  expect_same(AdamOptions{});
}

TEST_P(SolverMagnitudeTest, ScalingWhereTheRowsLieFollowsTheirSize) {
  const Matrix rows = random_matrix(50, 2, 0);
  const Scaling plain = Features(rows).fit(Scale::standard, {}, {}, {});
  for (const double factor : {0x1p-80, 0x1p40, 0x1p80}) {
    const Scaling scaling = Features(multiplied_by(factor, rows)).fit(Scale::standard, {}, {}, {});
    EXPECT_NEAR(scaling.divisors[1] / factor, plain.divisors[1], 16 * epsilon());
  }
  const Matrix rounded = matrix_of({{1.5}, {1.5 + epsilon()}});
  EXPECT_EQ(Features(rounded).fit(Scale::standard, {}, {}, {}).divisors[0], 1);
}

TEST_P(SolverMagnitudeTest, APredictionKeepsTheDigitsOfALargeTarget) {
  const Matrix rows = random_matrix(20, 1, 0);
  const Matrix times(20, 1, Dtype::float64);
  times.generate([values = rows.to_vector<double>()](Index row, Index) { return 1.7e9 + 60 * values[row]; });
  const Model model =
      train(rows, Table(times),
            {.net = "dense(1)", .solver = "lbfgs", .compute = {.device = to_string(device()), .dtype = dtype()}})
          .model;
  EXPECT_TRUE(is_close(model.predict(rows).values, times.to_vector<double>(), 1e-12));
}

}  // namespace
}  // namespace tandem
