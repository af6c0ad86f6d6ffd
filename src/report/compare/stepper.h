#pragma once

#include "matrix/matrix.h"
#include "model/train/driver.h"

namespace tandem {

// Errors to add to an objective's results, to see what errors of that size would do to a solver.
struct Perturbation {
  double loss = 0;
  Matrix gradient;
  Matrix product;       // For a Gauss-Newton product, in units of the product's root mean square.
  double diagonal = 0;  // For J'J, as a share of its largest entry.
};

// Takes the solver of a training's first network through one iteration at a time, from any state.
// A state is on the CPU. Before the first iteration it has only "weights".
class Stepper {
 public:
  Stepper(const Examples& examples, const TrainOptions& options);

  SolverState start() const { return {{"weights", on_host(parameters())}}; }
  // The state after one more iteration, or nothing if the solver stops instead.
  std::optional<SolverState> advance(const SolverState& from, const Perturbation* errors = nullptr) const;
  // Another stepper's state in this stepper's precision. `own` is any of this stepper's states after the start.
  SolverState converted(const SolverState& other, const SolverState& own) const;

  struct LossAndGradient {
    double loss;
    std::vector<double> gradient;
  };
  LossAndGradient evaluate(const SolverState& state) const;
  // RPROP's step sizes. Other solvers have none.
  std::vector<double> update_values(const SolverState& state) const;

  const std::string& solver() const { return problem_.plan.solver.name; }
  Loss loss() const { return problem_.plan.network.loss.loss; }
  const Network& network() const { return problem_.network; }
  const Matrix& parameters() const { return network().parameters(); }
  // The end of each layer's parameters.
  std::vector<Index> layer_ends() const;
  double input_size() const { return input_size_; }

 private:
  TrainingProblem problem_;
  LoadedProblem loaded_;
  double input_size_ = 1;  // About the magnitude of the largest input, and at least 1.
};

}  // namespace tandem
