#pragma once

#include "tandem/optim/minimize.h"

namespace tandem {

// What a run keeps on the device, so that it can go on without the host.
struct RunState {
  Matrix weights;
  Matrix best_weights;
  // Copies of rules.cl's Status, all alike. Each GPU group keeps its own, since groups cannot wait for each other.
  Matrix statuses;
  Matrix history;  // A ring of (loss, validation loss).
  Index max_iterations = 0;
  Index patience = 0;  // 0 without validation.
  double target_loss = 0;
  Index stagnation = 0;  // 0 for no limit.
};

constexpr Index words_per_status = 7;
constexpr Index fewest_weights_per_group = 8;

// Parts to be summed. Without validation its parts are empty.
struct LossParts {
  Matrix training;
  Matrix validation;
};

// The fields of rules.cl's UpdateRule.
struct BatchRule {
  int kind = 0;
  double rate = 0, min_step = 0, max_step = 0, growth = 0, shrinkage = 0, decay = 0;
};

// The fields of rules.cl's DescentRule, then the sampling.
struct DescentSettings {
  bool is_adam = false;
  double rate = 0, rate_decay = 0, first_decay = 0, second_decay = 0, epsilon = 0, annealing = 0;
  Index batch_size = 0;
  std::uint64_t seed = 0;
  std::optional<Index> loss_rows = {};
  double loss_scale = 1;  // Adam's gradients are divided by this, so that their squares stay in range.
};

struct DescentState {
  Matrix step;     // 1 x 1, int64: the number of batches drawn.
  Matrix batch;    // 1 x batch size, int64
  Matrix moments;  // 2 x parameters
};

// Once the run has stopped, nothing here changes it.
class SolverBackend {
 public:
  virtual ~SolverBackend() = default;

  // Logs the losses of the current weights, keeps them if they are the best, and tests for stopping.
  virtual void check_stopping(const RunState& run, const LossParts& losses) const = 0;
  // Judges and then updates, in one pass. `memory` is 3 x parameters: step, gradient, change.
  virtual void check_and_update(const RunState& run, const LossParts& losses, const Matrix& gradient,
                                const BatchRule& rule, const Matrix& memory) const = 0;

  virtual void draw_batch(const DescentSettings& descent, const DescentState& state, Index rows) const = 0;
  virtual void descend(const RunState& run, const Matrix& gradient, const DescentSettings& descent,
                       const DescentState& state) const = 0;

  // As vectors.h describes them. These take no notice of a run.
  virtual double dot(const Matrix& a, const Matrix& b) const = 0;
  virtual void sum_parts(const Matrix& parts, double factor, const Matrix& vector, const Matrix& out) const = 0;
};

const SolverBackend& cpu_solver_backend();
const SolverBackend& gpu_solver_backend();

inline const SolverBackend& solver_backend(const Matrix& weights) {
  return weights.device().is_cpu() ? cpu_solver_backend() : gpu_solver_backend();
}

}  // namespace tandem
