#include "report/compare/stepper.h"

#include <cmath>

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "matrix/matrix.h"
#include "matrix/operations/symmetric.h"
#include "model/train/restarts.h"
#include "optim/backend.h"
#include "optim/numerics.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

class PerturbedObjective final : public CurvedObjective, public LeastSquaresObjective {
 public:
  PerturbedObjective(NetworkObjective& objective, const Perturbation& errors)
      : objective_(objective), errors_(errors) {}

  Evaluation evaluate(const Matrix& weights) override { return perturbed(objective_.evaluate(weights)); }
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) override {
    return perturbed(objective_.evaluate_rows(weights, rows));
  }
  Matrix gauss_newton(const Matrix& direction) override {
    const Matrix product = column_sums(objective_.gauss_newton(direction));
    add(product, errors_.product, product, 1, std::sqrt(dot(product, product) / static_cast<double>(product.size())));
    return product;
  }

  bool can_be_recorded() const override { return false; }
  bool is_model() const override { return true; }
  Index rows() const override { return objective_.rows(); }
  double l2() const override { return objective_.l2(); }
  CurvatureForm set_curvature(const Matrix& weights, const Matrix& rows, CurvatureForm form) override {
    return objective_.set_curvature(weights, rows, form);
  }
  Index factor_rows() const override { return squares().factor_rows(); }
  Index factor_unit() const override { return squares().factor_unit(); }
  void factor(const Matrix& weights, Index first, const Matrix& block) override {
    squares().factor(weights, first, block);
  }
  bool gram(const Matrix& weights, const Matrix& square, const std::function<bool()>& /*should_continue*/) override {
    if (!squares().gram(weights, square)) {
      const Index rows = round_up(Gram::block_rows(weights.cols(), weights), factor_unit());
      for (Index first = 0; first < factor_rows(); first += rows) {
        const Matrix block = weights.create(std::min(rows, factor_rows() - first));
        factor(weights, first, block);
        multiply(block, block, square, {.transpose_a = true, .beta = first == 0 ? 0.0 : 1.0});
      }
    }
    add_to_diagonal(square, errors_.diagonal * std::ranges::max(square.to_vector<double>()));
    return true;
  }
  double observations() const override { return squares().observations(); }
  std::optional<double> likelihood_rows() const override { return squares().likelihood_rows(); }

 private:
  LeastSquaresObjective& squares() const { return objective_; }

  Evaluation perturbed(const Evaluation& parts) const {
    const Matrix loss = parts.loss.create(1, 1);
    fill(loss, total_of(parts.loss) + errors_.loss);
    return {loss, column_sums(parts.gradient) + errors_.gradient};
  }

  NetworkObjective& objective_;
  const Perturbation& errors_;
};

// The updates made so far. SGD and Adam count batches, the elementwise rules ticks, and the other solvers only losses.
double updates_in(const SolverState& state) {
  if (state.contains("step")) return state.at("step").at(0, 0);
  return std::max(state.at("ticks").at(0, 0), static_cast<double>(state.at("losses").rows() - 1));
}

// Thrown from the checkpoint callback, to end the run after one update.
struct StepTaken : std::exception {};

Matrix converted_status(const Matrix& words, Dtype from, Dtype to) {
  const Matrix result = words.clone();
  with_real_type(from, [&]<class From>() {
    with_real_type(to, [&]<class To>() {
      const auto& old = status_in<From>(words);
      status_in<To>(result) = {old.checks,
                               old.best_iteration,
                               old.stop,
                               old.lowest_iteration,
                               static_cast<To>(old.best_score),
                               static_cast<To>(old.loss),
                               static_cast<To>(old.lowest_loss)};
    });
  });
  return result;
}

}  // namespace

Stepper::Stepper(const Examples& examples, const TrainOptions& options)
    : problem_(set_up_training(Features(examples.features), examples.targets, options)),
      loaded_(problem_, network(), options.progress) {
  parameters().copy_from(start_weights(problem_).row(0));
  if (problem_.preprocessor.scaling.scale != Scale::none) return;
  for (const ColumnSummary& column : examples.features.summarize()) {
    input_size_ = std::max({input_size_, -column.min, column.max});
  }
}

std::optional<SolverState> Stepper::advance(const SolverState& from, const Perturbation* errors) const {
  const bool is_start = from.size() == 1;
  SolverState reached;
  const Stopping stopping{.max_iterations = problem_.plan.stopping.max_iterations,
                          .checkpoint =
                              [&](const SolverState& state) {
                                if (!is_start && updates_in(state) == updates_in(from)) return;
                                reached = state;
                                throw StepTaken();
                              },
                          .checkpoint_seconds = 0,
                          .resume = is_start ? nullptr : &from,
                          .reports_verdict = false};
  const Matrix weights = parameters().create();
  weights.copy_from(from.at("weights"));
  try {
    if (errors == nullptr) {
      problem_.plan.solver.run({*loaded_.training, loaded_.objectives().least_squares}, weights, stopping);
    } else {
      PerturbedObjective objective(*loaded_.training, *errors);
      problem_.plan.solver.run({objective, [&]() -> LeastSquaresObjective& { return objective; }}, weights, stopping);
    }
    return std::nullopt;
  } catch (const StepTaken&) {
    return updates_in(reached) == 0 ? advance(reached, errors) : reached;
  }
}

SolverState Stepper::converted(const SolverState& other, const SolverState& own) const {
  SolverState state;
  for (const auto& [name, array] : other) {
    const auto found = own.find(name);
    state[name] = name == "status" ? converted_status(array, other.at("weights").dtype(), parameters().dtype())
                                   : array.to(found == own.end() ? array.dtype() : found->second.dtype());
  }
  return state;
}

Stepper::LossAndGradient Stepper::evaluate(const SolverState& state) const {
  const Matrix weights = state.at("weights").to(parameters().dtype()).to(parameters().device());
  const Evaluation parts = loaded_.training->evaluate(weights);
  return {total_of(parts.loss), column_sums(parts.gradient).to_vector<double>()};
}

std::vector<double> Stepper::update_values(const SolverState& state) const {
  if (!std::holds_alternative<RpropOptions>(problem_.plan.solver.options) || !state.contains("memory")) return {};
  return state.at("memory").row(0).to_vector<double>();
}

std::vector<Index> Stepper::layer_ends() const {
  std::vector<Index> ends;
  for (const Layer& layer : network().layers()) {
    if (layer.end_parameter() > layer.first_parameter()) ends.push_back(layer.end_parameter());
  }
  return ends;
}

}  // namespace tandem
