#include <cmath>

#include "core/fail.h"
#include "core/progress.h"
#include "model/train/auto_policy.h"
#include "report/compare/tolerance.h"
#include "tandem/core/profile.h"
#include "tandem/model/internal/train.h"
#include "tandem/report/compare.h"

namespace tandem {
namespace {

std::string name_of(const Matrix& like) {
  return fmt::format("{} {}", to_string(like.device()), like.device().tf32() ? "tf32" : to_string(like.dtype()));
}

double largest_difference(const std::vector<double>& a, const std::vector<double>& b) {
  double largest = 0;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (const double gap = std::abs(a[i] - b[i]); gap > largest || std::isnan(gap)) largest = gap;
  }
  return largest;
}

// Advances the state, unless the solver has stopped.
IterationValues take_iteration(const Stepper& stepper, SolverState& state, bool& has_stopped) {
  auto [loss, gradient] = stepper.evaluate(state);
  std::optional<SolverState> next = stepper.advance(state);
  has_stopped = !next;
  if (next) state = std::move(*next);
  return {loss, std::move(gradient), stepper.update_values(state), state.at("weights").to_vector<double>()};
}

TrainingComparison compare(const Stepper& first, const Stepper& second, const CompareOptions& options,
                           const ProgressCallback& progress) {
  const ProfilePhase phase("compare");
  TrainingComparison result{name_of(first.parameters()), name_of(second.parameters()), first.solver(),
                            to_string(first.network())};
  if (options.keeps_values) {
    result.first_start = first.parameters().to_vector<double>();
    result.second_start = second.parameters().to_vector<double>();
  }
  SolverState first_state = first.start();
  SolverState second_state = second.start();
  for (Index iteration = 1; iteration <= options.iterations; ++iteration) {
    notify_progress(progress, "comparing", iteration - 1, options.iterations);
    const SolverState from = first_state;
    bool has_stopped = false;
    bool has_second_stopped = false;
    ComparedIteration row{take_iteration(first, first_state, has_stopped),
                          take_iteration(second, second_state, has_second_stopped)};
    // A run that is about to overflow has nothing more to compare.
    const bool is_narrow =
        first.parameters().dtype() == Dtype::float32 || second.parameters().dtype() == Dtype::float32;
    const bool has_diverged = !(row.first.loss < (is_narrow ? 1e30 : 1e300));
    if (has_diverged && iteration == 1) {
      fail<DataError>("the loss is {:g} at the start, which is too large to compare; scale the data", row.first.loss);
    }
    if (has_diverged || (has_stopped && iteration > 1)) break;

    for (Discrepancy found : check_tolerance(first, second, from, second_state)) {
      found.iteration = iteration;
      if (row.worst.quantity.empty() || found.share() > row.worst.share()) row.worst = found;
      if (found.share() > 1 && !result.disagreement) result.disagreement = found;
    }
    row.gradient_drift = largest_difference(row.first.gradient, row.second.gradient);
    row.weight_drift = largest_difference(row.first.weights, row.second.weights);
    if (!row.first.update_values.empty()) {
      row.update_value_drift = largest_difference(row.first.update_values, row.second.update_values);
    }
    if (!options.keeps_values) {
      row.first = {row.first.loss};
      row.second = {row.second.loss};
    }
    result.iterations.push_back(std::move(row));
    // A second side that stopped at the start has no solver's state whose dtypes converted() could copy.
    if (second_state.size() == 1) break;
  }
  return result;
}

}  // namespace

Device best_other_device(const Device& first, Dtype dtype) {
  if (Device best = choose_device("auto", dtype, HUGE_VAL); !best.is_cpu() && best != first) return best;
  if (!first.is_cpu()) return {};
  for (const Device& device : devices()) {
    if (device.info().kind == DeviceKind::opencl && (device.info().float64 || dtype != Dtype::float64)) return device;
  }
  return {};
}

TrainingComparison compare_training(const Examples& examples, const TrainOptions& options,
                                    const CompareOptions& compare_options) {
  if (options.method != Method::net)
    fail<OptionError>("knn has no training to compare; compare its neighbours instead");
  if (compare_options.iterations < 1) fail<OptionError>("a comparison takes at least one iteration");
  TrainOptions first = options;
  first.checkpoint = first.resume = "";
  // A comparison steps one network's solver, and the default training has none.
  if (implied_solver(first) == "auto")
    first.solver = trains_on_images(first) ? "newton" : first.bayesian ? "lm" : "lbfgs";
  if (first.compute.device == "auto") first.compute.device = "cpu";
  first.compute.dtype = first.compute.dtype.value_or(Dtype::float64);
  TrainOptions second = first;
  second.compute = compare_options.against;
  second.compute.dtype = second.compute.dtype.value_or(Dtype::float32);
  if (second.compute.device == "auto") {
    second.compute.device = to_string(best_other_device(Device(first.compute.device), *second.compute.dtype));
  }

  const Stepper first_side(examples, first);
  return compare(first_side, Stepper(examples, second), compare_options, options.progress);
}

TrainingComparison compare_xor(const ComputeOptions& first, const CompareOptions& compare) {
  const Examples examples{Table(Matrix(4, 2, std::vector<double>{0, 0, 1, 0, 0, 1, 1, 1})),
                          Table(Matrix(4, 1, std::vector<double>{0, 1, 1, 0}))};
  return compare_training(examples,
                          {.task = Task::regress,
                           .scale = Scale::none,
                           .net = "dense(4) sigmoid dense(1) sigmoid",
                           .initializer = Initializer::consistent,
                           .solver = "rprop+",
                           .iterations = compare.iterations,
                           .compute = first},
                          compare);
}

}  // namespace tandem
