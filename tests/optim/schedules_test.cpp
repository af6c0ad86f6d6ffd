// SGD's forms, orders and schedules, and the tolerances and limits that end a run.

#include <algorithm>
#include <cmath>

#include "support/testing.h"
#include "tandem/matrix/operations.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// (weight - 3)^2 for each of ten rows. A GPU can record it, unless it notes the rows that it is asked for.
class Parabola final : public SampledObjective {
 public:
  explicit Parabola(const Matrix& like) : three_(like.create()), loss_(like.create()), gradient_(like.create()) {
    fill(three_, 3);
  }

  Evaluation evaluate(const Matrix& weights) override {
    add(weights, three_, loss_, 1, -1);
    add(loss_, loss_, gradient_);
    multiply_elements(loss_, loss_, loss_);
    return {loss_, gradient_};
  }
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) override {
    if (notes_rows) std::ranges::copy(rows.to_vector<Index>(), std::back_inserter(asked));
    return evaluate(weights);
  }
  Index rows() const override { return 10; }
  bool can_be_recorded() const override { return !notes_rows; }

  bool notes_rows = false;
  std::vector<Index> asked;

 private:
  Matrix three_, loss_, gradient_;
};

// Rosenbrock's function, which counts its evaluations.
class CountedValley final : public Objective {
 public:
  Evaluation evaluate(const Matrix& weights) override {
    ++evaluations;
    const double x = weights.at(0, 0);
    const double bend = weights.at(0, 1) - x * x;
    const auto placed = [&](const std::vector<double>& values) {
      return Matrix(1, std::ssize(values), values).to(weights.dtype()).to(weights.device());
    };
    return {placed({(1 - x) * (1 - x) + 100 * bend * bend}), placed({2 * (x - 1) - 400 * x * bend, 200 * bend})};
  }
  bool can_be_recorded() const override { return false; }

  Index evaluations = 0;
};

ON_EVERY_DEVICE(ScheduleTest);

TEST_P(ScheduleTest, NesterovsMomentumLooksAhead) {
  const Matrix weights = matrix_of({{1}});
  Parabola parabola(weights);
  minimize(parabola, weights, SgdOptions{.momentum = 0.8, .batch_size = 1, .nesterov = true},
           {.max_iterations = 2, .reports_verdict = false});
  // In Nesterov's own form, the gradient is taken where the velocity would lead. The solver holds that point.
  double behind = 1;
  double velocity = 0;
  for (int step = 0; step < 20; ++step) behind += velocity = 0.8 * velocity - 0.01 * 2 * (behind + 0.8 * velocity - 3);
  EXPECT_TRUE(is_close(weights, {behind + 0.8 * velocity}, 16 * epsilon()));
}

TEST_P(ScheduleTest, InverseScalingCountsTheRowsOfEarlierEpochsAndRuns) {
  const Matrix weights = matrix_of({{1}});
  Parabola parabola(weights);
  SolverState carried;
  for (const Index epochs : {30, 10}) {
    minimize(parabola, weights, SgdOptions{.batch_size = 4, .schedule = RateSchedule::invscaling, .power = 0.25},
             {.max_iterations = epochs, .carried = &carried, .reports_verdict = false});
  }
  double weight = 1;
  for (int epoch = 0; epoch < 40; ++epoch) {
    for (int step = 0; step < 3; ++step) weight -= 0.01 / std::pow(10 * epoch + 1, 0.25) * 2 * (weight - 3);
  }
  EXPECT_TRUE(is_close(weights, {weight}, 32 * epsilon()));
}

TEST_P(ScheduleTest, AnAdaptiveRateFallsAtEachPlateauAndResumes) {
  const Matrix weights = matrix_of({{1}});
  Parabola parabola(weights);
  std::vector<SolverState> states;
  const SgdOptions options{.batch_size = 5, .schedule = RateSchedule::adaptive};
  Stopping stopping{.stagnation = 2,
                    .tolerance = 10,
                    .checkpoint = [&](const SolverState& state) { states.push_back(state); },
                    .checkpoint_seconds = 0};
  const Summary summary = minimize(parabola, weights, options, stopping);
  // Six cuts take the rate from 0.01 to 6.4e-7, and the seventh plateau ends the run.
  EXPECT_EQ(summary.iterations, 14);
  EXPECT_EQ(summary.stop_reason, StopReason::stagnation);
  double weight = 1;
  for (int step = 0; step < 28; ++step) weight -= 0.01 / std::pow(5, std::floor(step / 4.0)) * 2 * (weight - 3);
  EXPECT_TRUE(is_close(weights, {weight}, 16 * epsilon()));

  stopping.checkpoint = nullptr;
  for (const SolverState* state : {&states.front(), &states[states.size() / 2], &states.back()}) {
    const Matrix resumed = matrix_of({{1}});
    stopping.resume = state;
    EXPECT_EQ(minimize(parabola, resumed, options, stopping).iterations, 14);
    EXPECT_EQ(resumed.at(0, 0), weights.at(0, 0));
  }
}

TEST_P(ScheduleTest, AnEpochGoesThroughEveryRow) {
  const auto rows_asked = [&](bool shuffle) {
    const Matrix weights = matrix_of({{1}});
    Parabola parabola(weights);
    parabola.notes_rows = true;
    SolverState carried;
    // An earlier run has taken two steps, which must not shift the epochs of three.
    minimize(parabola, weights, SgdOptions{.batch_size = 5},
             {.max_iterations = 1, .carried = &carried, .reports_verdict = false});
    parabola.asked.clear();
    minimize(parabola, weights, SgdOptions{.batch_size = 4, .shuffle = shuffle},
             {.max_iterations = 2, .carried = &carried, .reports_verdict = false});
    return std::pair(std::vector(parabola.asked.begin(), parabola.asked.begin() + 12),
                     std::vector(parabola.asked.begin() + 12, parabola.asked.end()));
  };
  const std::vector<Index> in_order = {0, 1, 2, 3, 4, 5, 6, 7, 6, 7, 8, 9};
  EXPECT_EQ(rows_asked(false), std::pair(in_order, in_order));
  const auto [first, second] = rows_asked(true);
  EXPECT_NE(first, second);
  for (const std::vector<Index>& epoch : {first, second}) {
    for (Index row = 0; row < 10; ++row) EXPECT_GE(std::ranges::count(epoch, row), 1);
  }
}

TEST_P(ScheduleTest, AFallWithinTheToleranceIsNoGain) {
  // Steps of 1/8 from 1 lower the loss by 31/64, 29/64, 27/64 and so on. The fourth fall is the first below 0.4.
  for (const bool validates : {false, true}) {
    const Matrix weights = matrix_of({{1}});
    Parabola parabola(weights);
    Parabola held_out(weights);
    const Stopping stopping = validates ? Stopping{.validation = &held_out, .patience = 3, .tolerance = 0.4}
                                        : Stopping{.stagnation = 3, .tolerance = 0.4};
    const Summary summary = minimize(parabola, weights, ManhattanOptions{0.125}, stopping);
    EXPECT_EQ(summary.stop_reason, validates ? StopReason::no_improvement : StopReason::stagnation);
    EXPECT_THAT(summary.message, testing::HasSubstr("by more than 0.4 for 3 iterations"));
    EXPECT_EQ(summary.iterations, 6);
    EXPECT_EQ(weights.at(0, 0), 1.75);
  }
}

TEST_P(ScheduleTest, LbfgsStopsAtTheFirstSmallGradient) {
  CountedValley valley;
  const auto steepest_after = [&](const LbfgsOptions& options, Index limit) {
    const Matrix weights = matrix_of({{-1.2, 1}});
    const Summary summary = minimize(valley, weights, options, {.max_iterations = limit, .reports_verdict = false});
    const Matrix gradient = valley.evaluate(weights).gradient;
    return std::pair(summary, std::max(std::abs(gradient.at(0, 0)), std::abs(gradient.at(0, 1))));
  };
  const auto [summary, steepest] = steepest_after({.gradient_tolerance = 0.05}, 100);
  EXPECT_EQ(summary.stop_reason, StopReason::small_gradient);
  EXPECT_EQ(summary.verdict, Verdict::sound);
  EXPECT_LE(steepest, 0.05);
  EXPECT_GT(steepest_after({}, summary.iterations - 1).second, 0.05);
}

TEST_P(ScheduleTest, LbfgsBeginsNoIterationAfterItsLastEvaluation) {
  CountedValley valley;
  const Summary summary =
      minimize(valley, matrix_of({{-1.2, 1}}), LbfgsOptions{.max_evaluations = 12}, {.reports_verdict = false});
  EXPECT_EQ(summary.stop_reason, StopReason::evaluation_limit);
  EXPECT_EQ(summary.verdict, Verdict::unfinished);
  EXPECT_GE(valley.evaluations, 12);
  EXPECT_LT(static_cast<double>(valley.evaluations) - summary.history.back().details.at(1).second, 12);
}

}  // namespace
}  // namespace tandem
