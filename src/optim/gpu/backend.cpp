#include "optim/backend.h"

#include <cmath>

#include "device/gpu.h"
#include "matrix/access.h"
#include "optim/gpu/parts.h"
#include "optim/vectors.h"

namespace tandem {
namespace {

Kernel kernel_for(const Matrix& like, const std::string& name) {
  return gpu_of(like.device()).kernel({"optim/gpu/update.cl", like.dtype()}, name);
}

int parts_in(const Matrix& matrix) { return static_cast<int>(matrix.rows()); }

Grid grid_for(const Matrix& weights, const Matrix& gradient) {
  return grid_of_items(weights.cols() * helpers_for(gradient));
}

class GpuSolverBackend final : public SolverBackend {
  void check_stopping(const RunState& run, const LossParts& losses) const override {
    check_and_update(run, losses, {}, {}, {});
  }

  void check_and_update(const RunState& run, const LossParts& losses, const Matrix& gradient, const BatchRule& rule,
                        const Matrix& memory) const override {
    Grid grid = grid_for(run.weights, gradient);
    grid.starts_early = true;
    kernel_for(run.weights, "check_and_update")(
        grid, run.weights, run.best_weights, run.weights.cols(), run.statuses, run.history, parts_in(run.history),
        run.max_iterations, run.patience, run.target_loss, run.stagnation, losses.training, parts_in(losses.training),
        losses.validation, parts_in(losses.validation), gradient, parts_in(gradient), helpers_for(gradient), memory,
        rule.kind, rule.min_step, rule.max_step, rule.growth, rule.shrinkage, rule.decay);
  }

  void draw_batch(const DescentSettings& descent, const DescentState& state, Index rows) const override {
    kernel_for(state.moments, "draw_batch")({1, group_size}, state.step, descent.seed, rows, state.batch,
                                            state.batch.cols());
  }

  void descend(const RunState& run, const Matrix& gradient, const DescentSettings& descent,
               const DescentState& state) const override {
    kernel_for(run.weights, "descend")(
        grid_for(run.weights, gradient), run.weights, run.weights.cols(), run.statuses, gradient, parts_in(gradient),
        helpers_for(gradient), state.step, state.moments, descent.is_adam, descent.rate, descent.rate_decay,
        descent.first_decay, descent.second_decay, descent.epsilon, descent.annealing, 1 / descent.loss_scale);
  }

  double dot(const Matrix& a, const Matrix& b) const override {
    const Matrix parts = a.create(std::min<Index>(ceil_div(a.size(), Index{4} * group_size), 1024), 1);
    kernel_for(a, "dot_parts")({parts.rows(), group_size}, a, b, a.size(), parts);
    const double total = total_of(parts);
    // Products leave float32's range long before their factors do. The CPU multiplies in float64.
    const bool is_in_range = a.dtype() != Dtype::float32 || (std::isfinite(total) && std::abs(total) > 0x1p-90);
    return is_in_range ? total : cpu_solver_backend().dot(on_host(a), on_host(b));
  }

  void sum_parts(const Matrix& parts, double factor, const Matrix& vector, const Matrix& out) const override {
    kernel_for(out, "sum_parts")(grid_for(out, parts), parts, parts_in(parts), out.cols(), helpers_for(parts), factor,
                                 vector, out);
  }
};

}  // namespace

const SolverBackend& gpu_solver_backend() {
  static const GpuSolverBackend backend;
  return backend;
}

}  // namespace tandem
