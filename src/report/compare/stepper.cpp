#include "report/compare/stepper.h"

#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "matrix/access.h"
#include "matrix/symmetric.h"
#include "optim/rules.h"
#include "optim/vectors.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// An objective with errors added.
class Erring final : public CurvedObjective, public LeastSquaresObjective {
 public:
  Erring(NetworkObjective& objective, const Errors& errors) : objective_(objective), errors_(errors) {}

  Evaluation evaluate(const Matrix& weights) override { return spoiled(objective_.evaluate(weights)); }
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) override {
    return spoiled(objective_.evaluate_rows(weights, rows));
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
  bool gram(const Matrix& weights, const Matrix& square) override {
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

  Evaluation spoiled(const Evaluation& parts) const {
    const Matrix loss = parts.loss.create(1, 1);
    fill(loss, total_of(parts.loss) + errors_.loss);
    return {loss, column_sums(parts.gradient) + errors_.gradient};
  }

  NetworkObjective& objective_;
  const Errors& errors_;
};

// SGD and Adam count their batches, the rules their ticks, and the other solvers only their losses.
double updates_in(const Point& point) {
  if (point.contains("step")) return point.at("step").at(0, 0);
  return std::max(point.at("ticks").at(0, 0), static_cast<double>(point.at("losses").rows() - 1));
}

// Thrown out of a checkpoint, to end the run there.
struct Reached : std::exception {};

Matrix converted_status(const Matrix& words, Dtype from, Dtype to) {
  const Matrix result = words.clone();
  with_real_type(from, [&]<class From>() {
    with_real_type(to, [&]<class To>() {
      typename Rules<From>::Status old;
      std::memcpy(&old, host_bytes(words), sizeof(old));
      const typename Rules<To>::Status status{old.judged,
                                              old.best_iteration,
                                              old.stop,
                                              old.lowest_iteration,
                                              static_cast<To>(old.best_score),
                                              static_cast<To>(old.loss),
                                              static_cast<To>(old.lowest_loss)};
      std::memcpy(host_bytes(result), &status, sizeof(status));
    });
  });
  return result;
}

}  // namespace

Point Stepper::start() const { return {{"weights", on_host(like())}}; }

std::optional<Point> Stepper::advance(const Point& from, const Errors* errors) const {
  const bool is_start = from.size() == 1;
  Point reached;
  const Stopping stopping{.max_iterations = problem_.solver.max_iterations(),
                          .checkpoint =
                              [&](const SolverState& state) {
                                if (!is_start && updates_in(state) == updates_in(from)) return;
                                reached = state;
                                throw Reached();
                              },
                          .checkpoint_seconds = 0,
                          .resume = is_start ? nullptr : &from,
                          .reports_verdict = false};
  const Matrix weights = like().create();
  weights.copy_from(from.at("weights"));
  try {
    if (errors == nullptr) {
      problem_.solver.run_on(
          problem_.objective, [&]() -> LeastSquaresObjective& { return problem_.objective; }, weights, stopping);
    } else {
      Erring erring(problem_.objective, *errors);
      problem_.solver.run_on(erring, [&]() -> LeastSquaresObjective& { return erring; }, weights, stopping);
    }
    return std::nullopt;
  } catch (const Reached&) {
    return updates_in(reached) == 0 ? advance(reached, errors) : reached;
  }
}

Point Stepper::adopt(const Point& other, const Point& own) const {
  Point point;
  for (const auto& [name, array] : other) {
    const auto found = own.find(name);
    point[name] = name == "status" ? converted_status(array, other.at("weights").dtype(), like().dtype())
                                   : array.to(found == own.end() ? array.dtype() : found->second.dtype());
  }
  return point;
}

Stepper::Slope Stepper::slope_at(const Point& point) const {
  const Evaluation parts = problem_.objective.evaluate(point.at("weights").to(like().dtype()).to(like().device()));
  return {total_of(parts.loss), column_sums(parts.gradient).to_vector<double>()};
}

Matrix Stepper::place(const std::vector<double>& values) const {
  return Matrix(1, std::ssize(values), values).to(like().dtype()).to(like().device());
}

std::vector<Index> Stepper::layer_ends() const {
  std::vector<Index> ends;
  for (const ImageLayer& layer : problem_.network.image_layers()) {
    if (layer.filters() > 0) ends.push_back(layer.end_parameter());
  }
  for (const DenseLayer& layer : problem_.network.layers()) ends.push_back(layer.end_parameter());
  return ends;
}

}  // namespace tandem
