// Every option changes the result or is refused. A structured binding names all of a struct's fields, so a new one
// stops this file from compiling until it is tried too.

#include <cmath>

#include "support/testing.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

template <class T>
std::vector<T> other_values(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return {!value};
  } else if constexpr (std::is_enum_v<T>) {
    return {static_cast<T>(1), static_cast<T>(2)};
  } else if constexpr (std::is_integral_v<T>) {
    return {1, 3};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {value / 2, 0.05, 0.45, 0.85};
  } else {
    const auto values = other_values(value.value_or(1));
    return {values.begin(), values.end()};
  }
}

Matrix waves(Index rows, Index cols, double step) {
  const Matrix values(rows, cols, Dtype::float64);
  values.generate([&](Index row, Index col) { return std::sin(step * static_cast<double>(row * (col + 1) + col)); });
  return values;
}

class SolverOptionsTest : public testing::Test {
 protected:
  template <class Options>
  auto result(const Options& options, Stopping stopping) {
    network_.initialize(0);
    stopping.reports_verdict = false;
    const Summary summary = minimize(objective_, network_.parameters(), options, stopping);
    return std::tuple(network_.parameters().to_vector<double>(), summary.last.loss, summary.curvature_form);
  }

  // `fields` ties the fields of `base`, and `run` gives the result for a copy.
  template <class Struct, class Run, class Fields>
  void expect_each_matters(Struct& base, const Fields& fields, const Run& run) {
    const auto usual = run();
    int place = 0;
    const auto vary = [&](auto& field) {
      const auto own = field;
      bool matters = false;
      for (const auto& value : other_values(own)) {
        field = value;
        try {
          matters = matters || run() != usual;
        } catch (const OptionError&) {
          continue;
        }
      }
      field = own;
      EXPECT_TRUE(matters) << "field " << place << " of " << typeid(base).name();
      ++place;
    };
    std::apply([&](auto&... field) { (vary(field), ...); }, fields);
  }

  template <class Options, class... Fields>
  void expect_each_matters(Options& options, std::tuple<Fields&...> fields) {
    expect_each_matters(options, fields, [&] { return result(options, {.max_iterations = 12}); });
  }

  Network network_{"dense(3) tanh dense(2)", 2, Dtype::float64, Device()};
  NetworkObjective objective_{network_, waves(24, 2, 0.7), waves(24, 2, 1.9)};
};

TEST_F(SolverOptionsTest, OfTheRules) {
  RpropOptions rprop{.min_step = 0.01, .max_step = 0.12};
  auto& [variant, initial_step, min_step, max_step, growth, shrinkage] = rprop;
  growth = 2.4;
  expect_each_matters(rprop, std::tie(variant, initial_step, min_step, max_step, growth, shrinkage));
  ManhattanOptions manhattan;
  auto& [step] = manhattan;
  expect_each_matters(manhattan, std::tie(step));
  BackpropOptions backprop;
  auto& [rate, momentum] = backprop;
  expect_each_matters(backprop, std::tie(rate, momentum));
  QuickpropOptions quickprop;
  auto& [quick_rate, max_growth, decay] = quickprop;
  expect_each_matters(quickprop, std::tie(quick_rate, max_growth, decay));
}

TEST_F(SolverOptionsTest, OfSgdAndAdam) {
  SgdOptions sgd{.momentum = 0.5, .batch_size = 8};
  auto& [rate, decay, momentum, batch_size, seed, loss_rows, shuffle, nesterov, schedule, power] = sgd;
  expect_each_matters(sgd, std::tie(rate, decay, momentum, batch_size, seed, loss_rows, shuffle, nesterov, schedule));
  EXPECT_TRUE(throws<OptionError>([&] { result(SgdOptions{.nesterov = true}, {}); }, "momentum above 0"));
  EXPECT_TRUE(throws<OptionError>([&] { result(SgdOptions{.power = 1}, {}); }, "invscaling"));
  EXPECT_TRUE(throws<OptionError>([&] { result(SgdOptions{.schedule = RateSchedule::adaptive}, {}); }, "stagnation"));
  schedule = RateSchedule::invscaling;
  expect_each_matters(sgd, std::tie(power));
  AdamOptions adam{.batch_size = 8};
  auto& [adam_rate, beta1, beta2, epsilon, adam_batch, adam_seed, adam_rows, anneal, adam_shuffle] = adam;
  expect_each_matters(
      adam, std::tie(adam_rate, beta1, beta2, epsilon, adam_batch, adam_seed, adam_rows, anneal, adam_shuffle));
}

TEST_F(SolverOptionsTest, OfTheSecondOrderSolvers) {
  NewtonOptions newton{.curvature_rows = 2, .damping = 0.05, .gradient_rows = 12};
  auto& [rows, damping, drop, boost, tolerance, steps, decrease, form, seed, gradient_rows, growth] = newton;
  boost = growth = 3;
  expect_each_matters(
      newton, std::tie(rows, damping, drop, boost, tolerance, steps, decrease, form, seed, gradient_rows, growth));
  EXPECT_TRUE(throws<OptionError>([&] { result(NewtonOptions{.gradient_growth = 2}, {}); }, "gradient rows"));
  LbfgsOptions lbfgs;
  auto& [memory, sufficient_decrease, flattening, gradient_tolerance, evaluations] = lbfgs;
  expect_each_matters(lbfgs, std::tie(memory, sufficient_decrease, flattening, gradient_tolerance, evaluations));
  LmOptions lm;
  auto& [lm_damping, lm_drop, lm_boost, bayesian] = lm;
  expect_each_matters(lm, std::tie(lm_damping, lm_drop, lm_boost, bayesian));
}

TEST_F(SolverOptionsTest, OfStopping) {
  Stopping stopping{.max_iterations = 30};
  // The callbacks, the states and the verdict's two flags have tests of their own.
  [[maybe_unused]] auto& [iterations, target, seconds, validation, patience, stagnation, tolerance, keep_best, progress,
                          callback, checkpoint, checkpoint_seconds, resume, carried, is_planned, reports_verdict] =
      stopping;
  const auto run = [&] { return result(ManhattanOptions{0.2}, stopping); };
  expect_each_matters(stopping, std::tie(iterations, keep_best, stagnation), run);
  EXPECT_NE(result(ManhattanOptions{0.2}, {.max_iterations = 30, .target_loss = 100}), run());
  EXPECT_NE(result(ManhattanOptions{0.2}, {.max_iterations = 30, .max_seconds = 0}), run());
  EXPECT_TRUE(throws<OptionError>([&] { result(RpropOptions{}, {.patience = 3}); }, "give validation"));

  NetworkObjective held_out(network_, waves(24, 2, 0.3), waves(24, 2, 1.1));
  EXPECT_TRUE(throws<OptionError>([&] { result(RpropOptions{}, {.tolerance = 1}); }, "give validation"));
  validation = &held_out;
  expect_each_matters(stopping, std::tie(patience), run);
  patience = 5;
  expect_each_matters(stopping, std::tie(tolerance), [&] { return result(ManhattanOptions{0.001}, stopping); });
}

TEST_F(SolverOptionsTest, OfTheLossAndTheStartWeights) {
  LossOptions options{.loss = Loss::huber};
  auto& [loss, l2, counts_errors, delta, row_weights] = options;
  const auto run = [&] {
    NetworkObjective objective(network_, waves(3, 2, 0.7), waves(3, 2, 1.9), options);
    return value_of(objective, network_.parameters());
  };
  network_.initialize(0);
  expect_each_matters(options, std::tie(loss, l2, counts_errors, delta), run);
  const double unweighted = run();
  row_weights = {1, 2, 3};
  EXPECT_NE(run(), unweighted);
  options = {.huber_delta = 2};
  EXPECT_TRUE(throws<OptionError>(run, "a delta is for the loss huber"));
  EXPECT_TRUE(throws<OptionError>([&] { network_.initialize(0, Initializer::normal, -2, 2); }, "low and high"));
}

}  // namespace
}  // namespace tandem
