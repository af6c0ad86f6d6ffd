#include <chrono>
#include <cmath>
#include <map>
#include <thread>

#include "matrix/operations/symmetric.h"
#include "support/testing.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// 100 (y - x^2)^2 + (1 - x)^2, which is not finite beyond `wall`.
class Rosenbrock final : public LeastSquaresObjective {
 public:
  explicit Rosenbrock(double wall = HUGE_VAL) : wall_(wall) {}

  Evaluation evaluate(const Matrix& weights) override {
    const std::vector<double> at = weights.to_vector<double>();
    const double valley = 10 * (at[1] - at[0] * at[0]);
    const double rest = 1 - at[0];
    const double loss = std::max(at[0], at[1]) > wall_ ? NAN : valley * valley + rest * rest;
    hit_wall = hit_wall || std::isnan(loss);
    return {placed(weights, 1, {loss}), placed(weights, 1, {-40 * at[0] * valley - 2 * rest, 20 * valley})};
  }
  bool can_be_recorded() const override { return false; }
  Index factor_rows() const override { return 2; }
  void factor(const Matrix& weights, Index /*first*/, const Matrix& block) override {
    const Matrix jacobian = placed(weights, 2, {-20 * weights.at(0, 0), 10, -1, 0});
    add(jacobian, jacobian, block, std::sqrt(2), 0);
  }

  bool hit_wall = false;

 private:
  static Matrix placed(const Matrix& like, Index rows, const std::vector<double>& values) {
    return Matrix(rows, std::ssize(values) / rows, values).to(like.dtype()).to(like.device());
  }

  double wall_;
};

// Rosenbrock's function with exact slopes, and a loss that is rounded down to a power of two, never below `floor`.
class CoarseRosenbrock final : public Objective {
 public:
  explicit CoarseRosenbrock(double floor = 0) : floor_(floor) {}

  Evaluation evaluate(const Matrix& weights) override {
    Evaluation exact = function_.evaluate(weights);
    fill(exact.loss, std::max(floor_, std::exp2(std::logb(exact.loss.at(0, 0)))));
    return exact;
  }
  bool can_be_recorded() const override { return false; }

 private:
  Rosenbrock function_;
  double floor_;
};

bool never_rises(const Summary& summary) {
  return std::ranges::is_sorted(summary.history, std::greater(), &Iteration::loss);
}

ON_EVERY_DEVICE(SecondOrderTest);

TEST_P(SecondOrderTest, CholeskySolvesAGramSystem) {
  for (const Index size : {1, 32, 301, 601}) {
    const Matrix a = random_matrix(size + 40, size, 1);
    Gram gram(size, a);
    gram.add(a.slice(0, 7), true);
    gram.add(a.slice(7, a.rows()), false);
    const Matrix system = a.create(size + 1);
    system.copy_from(gram.total());
    add_to_diagonal(system, 2);
    const Matrix x = random_matrix(1, size, 2);
    const Matrix side = x * transpose(a) * a + x + x;
    system.copy_from(side, {.at = size});
    factor_cholesky(system);
    back_substitute(system, system.row(size));
    EXPECT_TRUE(is_close(system.row(size), x.to_vector<double>(), 2000 * epsilon())) << size;
    forward_substitute(system, side);
    back_substitute(system, side);
    EXPECT_TRUE(is_close(side, x.to_vector<double>(), 2000 * epsilon())) << size;
  }
  const Matrix indefinite = matrix_of({{1, 0}, {2, 1}, {1, 1}});
  factor_cholesky(indefinite);
  EXPECT_TRUE(std::isnan(indefinite.at(2, 1)));
}

TEST_P(SecondOrderTest, RosenbrocksValleyIsFollowed) {
  const auto expect_minimum = [&](const auto& options, Index iterations, double tolerance) {
    Rosenbrock function;
    const Matrix weights = matrix_of({{-1.2, 1}});
    Summary summary = minimize(function, weights, options, {.max_iterations = iterations});
    EXPECT_TRUE(is_close(weights, {1, 1}, tolerance));
    return summary;
  };
  for (const Summary& summary :
       {expect_minimum(LmOptions{}, 1000, 100 * epsilon()), expect_minimum(LbfgsOptions{}, 1000, 100 * epsilon())}) {
    EXPECT_THAT(summary.stop_reason, testing::AnyOf(StopReason::converged, StopReason::zero_gradient));
    EXPECT_LT(summary.iterations, 60);
    EXPECT_TRUE(never_rises(summary));
  }
  if (!device().is_cpu()) return;  // These take thousands of iterations, each with transfers.
  expect_minimum(RpropOptions{}, 20'000, 1e-2);
  expect_minimum(BackpropOptions{.learning_rate = 5e-4}, 20'000, 1e-3);
  expect_minimum(ManhattanOptions{.step = 1e-5}, 600'000, 2e-2);
}

TEST_P(SecondOrderTest, LbfgsFollowsSlopesWhereRoundingHidesTheFall) {
  CoarseRosenbrock function;
  const Matrix weights = matrix_of({{-1.2, 1}});
  std::vector<SolverState> states;
  Stopping stopping;
  stopping.checkpoint = [&](const SolverState& state) { states.push_back(state); };
  stopping.checkpoint_seconds = 0;
  const Summary summary = minimize(function, weights, LbfgsOptions{}, stopping);
  EXPECT_TRUE(is_close(weights, {1, 1}, 100 * epsilon()));
  EXPECT_TRUE(never_rises(summary));
  EXPECT_EQ(states.back().at("trusts_slopes").at(0, 0), 1);

  states.front().erase("trusts_slopes");  // As checkpoints without this flag are.
  for (const SolverState* state : {&states.front(), &states[states.size() / 2], &states.back()}) {
    const Matrix resumed = matrix_of({{-1.2, 1}});
    Stopping going_on;
    going_on.resume = state;
    EXPECT_EQ(minimize(function, resumed, LbfgsOptions{}, going_on).iterations, summary.iterations);
    EXPECT_EQ(resumed.to_vector<double>(), weights.to_vector<double>());
  }
}

TEST_P(SecondOrderTest, StepsThatTheLossDoesNotBearOutAreUndone) {
  CoarseRosenbrock level(32);
  const Matrix weights = matrix_of({{-1.2, 1}});
  const std::vector<double> start = weights.to_vector<double>();
  const Summary summary = minimize(level, weights, LbfgsOptions{});
  EXPECT_EQ(summary.stop_reason, StopReason::line_search_failed);
  EXPECT_EQ(summary.iterations, 0);
  EXPECT_EQ(weights.to_vector<double>(), start);
}

TEST_P(SecondOrderTest, ATrialThatIsNotFiniteIsBackedOffFrom) {
  Rosenbrock walled(1.1);
  const Matrix weights = matrix_of({{-1.2, 1}});
  minimize(walled, weights, LbfgsOptions{});
  EXPECT_TRUE(walled.hit_wall);
  EXPECT_TRUE(is_close(weights, {1, 1}, 1e-4));
}

TEST_P(SecondOrderTest, EverySolverFindsALinearFit) {
  const Network network("dense(2)", 2, dtype(), device());
  const Matrix inputs = random_matrix(64, 2, 0);
  NetworkObjective objective(network, inputs, inputs * matrix_of({{1, 0.5}, {-2, 3}}));
  const auto expect_fit = [&](const auto& options, Index iterations, double tolerance) {
    network.initialize(0);
    minimize(objective, network.parameters(), options, {.max_iterations = iterations, .keep_best = true});
    EXPECT_TRUE(is_close(network.parameters(), {1, -2, 0.5, 3, 0, 0}, tolerance)) << typeid(options).name();
  };
  expect_fit(LmOptions{}, 12, 50 * epsilon());
  expect_fit(LbfgsOptions{}, 40, 50 * epsilon());
  expect_fit(QuickpropOptions{.decay = 0}, 200, 1e-5);
  expect_fit(BackpropOptions{.learning_rate = 0.1}, 400, 1e-5);
  expect_fit(ManhattanOptions{.step = 0.01}, 600, 0.02);
}

// The matrix-free product is an independent way to the same matrix.
TEST_P(SecondOrderTest, AStepSolvesTheDampedSystemInEitherSpace) {
  for (const Index rows : {5, 70}) {
    for (const Loss loss : {Loss::squared, Loss::huber, Loss::cross_entropy}) {
      const Network network("dense(4) tanh dense(3)", 2, dtype(), device());
      const Matrix targets = random_matrix(rows, 3, 2);
      softmax(targets, targets);
      std::vector<double> row_weights(rows, 1);
      row_weights[1] = 4;
      NetworkObjective objective(network, random_matrix(rows, 2, 1), targets,
                                 {loss, 0.25, false, loss == Loss::huber ? 0.2 : 1, row_weights});
      const Matrix start = network.parameters().clone();
      const Summary summary = minimize(objective, network.parameters(), LmOptions{.damping = 2}, {.max_iterations = 1});
      ASSERT_EQ(summary.history.at(0).details.at(1), (std::pair<std::string, double>("trials", 1)));

      const Matrix step = network.parameters() - start;
      for (const CurvatureForm form : {CurvatureForm::matrix_free, CurvatureForm::stored}) {
        objective.set_curvature(start, {}, form);
        const Matrix product = column_sums(objective.gauss_newton(step));
        add(product, step, product, -1, -2.25);
        EXPECT_TRUE(is_close(product, gradient_of(objective, start).to_vector<double>(), 64 * epsilon()))
            << rows << " rows, " << to_string(loss) << ", " << to_string(form);
      }
    }
  }
}

TEST_P(SecondOrderTest, AFailedFactorisationRaisesTheDamping) {
  // Two equal columns make the matrix singular, and the first damping is lost in its rounding.
  const Matrix column = random_matrix(50, 1, 0);
  const Network network("dense(1)", 4, dtype(), device());
  NetworkObjective objective(network, column * matrix_of({{1e3, 1e3, 3e3, 7e3}}), column);
  const Summary summary =
      minimize(objective, network.parameters(), LmOptions{.damping = 1e-20}, {.max_iterations = 30});
  EXPECT_GT(summary.history.at(0).details.at(1).second, 1);
  EXPECT_LT(summary.final_loss, 1e-6);
  EXPECT_TRUE(never_rises(summary));
}

TEST_P(SecondOrderTest, BayesianRegularisationFindsTheEvidencesFixedPoint) {
  // For a linear model on inputs x, G has the one eigenvalue 2 mean(x^2) besides the bias's 2.
  constexpr Index rows = 200;
  const Matrix inputs = random_matrix(rows, 1, 0);
  inputs.generate([](Index row, Index) { return row % 2 == 0 ? 0.1 : -0.1; });
  const Matrix targets = random_matrix(rows, 1, 1);
  add(targets, inputs, targets, 1, 2);
  const Network network("dense(1)", 1, dtype(), device());
  NetworkObjective objective(network, inputs, targets);
  const Summary summary = minimize(objective, network.parameters(), LmOptions{.bayesian = true});

  const double l2 = summary.l2.value_or(0);
  const double count = 0.02 / (0.02 + l2) + 2 / (2 + l2);
  const double squares = (network.parameters() * transpose(network.parameters())).at(0, 0);
  EXPECT_NEAR(summary.effective_parameters.value_or(0), count, 1e-2);
  EXPECT_NEAR(l2, 2 * count * summary.final_loss / ((rows - count) * squares), 0.02 * l2);
}

// On exact data the penalty falls below the rounding of J'J in float32, where a count of parameters means nothing.
TEST_P(SecondOrderTest, TheBayesianPenaltyMovesSteadilyOnExactData) {
  const Matrix inputs = random_matrix(300, 2, 0), targets = inputs.create(300, 1), host = inputs.to(Device());
  targets.generate([&](Index row, Index) { return std::sin(2 * host.at(row, 0)) * host.at(row, 1); });
  const Network network("dense(8) tanh dense(8) tanh dense(1)", 2, dtype(), device());
  network.initialize(0);
  NetworkObjective objective(network, inputs, targets);
  std::vector<double> penalties;
  const auto watch = [&](Index, const Iteration& now) {
    penalties.push_back(std::map(now.details.begin(), now.details.end()).at("l2"));
    return true;
  };
  minimize(objective, network.parameters(), LmOptions{.bayesian = true},
           {.max_iterations = 150, .callback = watch, .reports_verdict = false});
  ASSERT_GT(penalties.size(), 60U);
  for (std::size_t i = 1; i < penalties.size(); ++i)
    EXPECT_LE(std::abs(std::log10(penalties[i] / penalties[i - 1])), i > 30 ? 0.3 : 1.01) << i;
}

TEST_P(SecondOrderTest, TooLargeAProblemIsRefusedWithItsSize) {
  const Network network("dense(300) tanh dense(1)", 8, dtype(), device().with_memory_limit(8 << 20));
  NetworkObjective objective(network, random_matrix(4000, 8, 0), random_matrix(4000, 1, 1));
  EXPECT_TRUE(throws<MemoryError>([&] { minimize(objective, network.parameters(), LmOptions{}); },
                                  "bytes) for 3001 weights and 4000 residuals"));
  EXPECT_TRUE(
      throws<MemoryError>([&] { minimize(objective, network.parameters(), LmOptions{}); }, "use the solver lbfgs"));
}

TEST_P(SecondOrderTest, AResumedRunEndsWithTheSameBytes) {
  const Network network("dense(4) tanh dense(3)", 2, dtype(), device());
  NetworkObjective objective(network, random_matrix(60, 2, 1), random_matrix(60, 3, 2));
  NetworkObjective validation(network, random_matrix(20, 2, 1), random_matrix(20, 3, 2));
  const auto expect_same = [&](const auto& options) {
    std::vector<SolverState> states;
    Stopping stopping{.max_iterations = 8,
                      .validation = &validation,
                      .callback = [](Index, const Iteration&) { return true; },
                      .checkpoint = [&](const SolverState& state) { states.push_back(state); },
                      .checkpoint_seconds = 0};
    network.initialize(0);
    const Summary whole = minimize(objective, network.parameters(), options, stopping);
    const std::vector<double> expected = network.parameters().to_vector<double>();
    stopping.checkpoint = nullptr;
    for (const std::size_t at : {std::size_t{0}, states.size() / 2, states.size() - 1}) {
      stopping.resume = &states[at];
      network.initialize(1);
      const Summary resumed = minimize(objective, network.parameters(), options, stopping);
      EXPECT_EQ(network.parameters().to_vector<double>(), expected) << typeid(options).name() << at;
      EXPECT_EQ(resumed.last.loss, whole.last.loss);
      EXPECT_EQ(resumed.history.at(1).details, whole.history.at(1).details);
    }
  };
  expect_same(RpropOptions{});
  expect_same(QuickpropOptions{});
  expect_same(AdamOptions{.batch_size = 13});
  expect_same(SgdOptions{.batch_size = 13, .shuffle = true, .schedule = RateSchedule::invscaling});
  expect_same(LbfgsOptions{.max_evaluations = 6});
  expect_same(NewtonOptions{.curvature_rows = 25, .gradient_rows = 10, .gradient_growth = 1.5});
  expect_same(NewtonOptions{.curvature_rows = 25});
  expect_same(LbfgsOptions{.memory = 3});
  expect_same(LmOptions{.bayesian = true});
}

TEST_P(SecondOrderTest, ARunCancelledWithinAnIterationLeavesACheckpoint) {
  const Network network("dense(4) tanh dense(3)", 2, dtype(), device());
  NetworkObjective objective(network, random_matrix(60, 2, 1), random_matrix(60, 3, 2));
  const auto expect_same = [&](const auto& options) {
    network.initialize(0);
    minimize(objective, network.parameters(), options, {.max_iterations = 5});
    const std::vector<double> expected = network.parameters().to_vector<double>();

    // An iteration's first report comes before it. The pause keeps the later ones from being skipped.
    int reports = 0;
    const auto until_within_second = [&](const Progress& now) {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      return now.done < 1 || ++reports < 2;
    };
    SolverState last;
    network.initialize(0);
    const Summary cancelled = minimize(objective, network.parameters(), options,
                                       {.max_iterations = 5,
                                        .progress = until_within_second,
                                        .checkpoint = [&](const SolverState& state) { last = state; },
                                        .checkpoint_seconds = HUGE_VAL});
    ASSERT_EQ(cancelled.stop_reason, StopReason::interrupted);
    ASSERT_EQ(cancelled.iterations, 1);
    ASSERT_FALSE(last.empty());
    minimize(objective, network.parameters(), options, {.max_iterations = 5, .resume = &last});
    EXPECT_EQ(network.parameters().to_vector<double>(), expected) << typeid(options).name();
  };
  expect_same(NewtonOptions{.curvature_rows = 25, .max_cg_steps = 2});
  expect_same(LmOptions{.bayesian = true});
}

// On a GPU each group of weights has its own copy of the run's status.
TEST_P(SecondOrderTest, ResumingReachesEveryGroupOfWeights) {
  struct Bowl final : Objective {
    Evaluation evaluate(const Matrix& weights) override { return {weights * transpose(weights), weights + weights}; }
    bool can_be_recorded() const override { return false; }
  } bowl;
  const Matrix whole = random_matrix(1, 5000, 0);
  SolverState first;
  minimize(bowl, whole, RpropOptions{},
           {.max_iterations = 5,
            .checkpoint = [&](const SolverState& state) { first = first.empty() ? state : first; },
            .checkpoint_seconds = 0});
  const Matrix resumed = random_matrix(1, 5000, 1);
  minimize(bowl, resumed, RpropOptions{}, {.max_iterations = 5, .resume = &first});
  EXPECT_EQ(resumed.to_vector<double>(), whole.to_vector<double>());
}

TEST_P(SecondOrderTest, ACallbackAndStagnationEndARun) {
  Rosenbrock function;
  std::vector<Index> seen;
  const Summary stopped =
      minimize(function, matrix_of({{-1.2, 1}}), {}, {.callback = [&](Index done, const Iteration&) {
                 seen.push_back(done);
                 return done < 3;
               }});
  EXPECT_EQ(stopped.stop_reason, StopReason::callback);
  EXPECT_EQ(seen, (std::vector<Index>{1, 2, 3}));
  const auto& [loss, validation_loss, seconds, details] = stopped.history.at(0);
  EXPECT_EQ(loss, stopped.initial_loss);

  const Summary stuck = minimize(function, matrix_of({{1, 1.001}}), ManhattanOptions{0.5}, {.stagnation = 7});
  EXPECT_EQ(stuck.stop_reason, StopReason::stagnation);
  EXPECT_EQ(stuck.iterations, 7);
}

}  // namespace
}  // namespace tandem
