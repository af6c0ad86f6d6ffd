#include "model/train/surrogate/growing_network.h"

#include <fmt/format.h>

#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

double work_for(const Samples& samples, const SurrogateBudget& budget) {
  // Derivatives settle a network between its rows, so it gains for longer.
  const double observations = static_cast<double>(samples.rows() * samples.orders()) * (samples.slopes.empty() ? 1 : 3);
  // More rows must also buy more iterations, or a small network would gain nothing by them.
  const double growth = std::clamp(samples.rows() / 800.0, 1.0, 2.0);
  return std::min(budget.most_lm_work, budget.lm_work * observations * growth);
}

}  // namespace

GrowingNetwork::GrowingNetwork(const Split& split, Waves waves, const FitContext& context)
    : split_(split),
      context_(context),
      waves_(std::move(waves)),
      observations_(split.training.rows() * split.training.orders()),
      most_work_(work_for(split.training, context.budget)),
      weights_{waves_.outputs(), 0, Matrix(1, 1, Dtype::float64, context.device)},
      kept_(weights_) {}

bool GrowingNetwork::grow() {
  const Index width = weights_.width == 0 ? 6 : (weights_.width * 3 + 1) / 2;
  const Index size = TanhWeights::count(weights_.features, width);
  // A few rows for each weight settle it as well as all do, and leave the work for far more iterations.
  const Samples sketch =
      split_.training.first(std::max(context_.budget.sketch_rows, 8 * size) / split_.training.orders());
  TanhResiduals residuals(sketch, waves_, context_.device);
  const double each_round = round * GeodesicSolver::work(residuals.rows(), size);
  if ((weights_.width > 0 && size > observations_) || work_ + 2 * each_round > most_work_) return false;
  GeodesicSolver solver(residuals, weights_.widened(width, context_.seed + width));
  // A wider network pays only if the rows and the work allow it many rounds. If not, this one goes on while it gains.
  const bool is_last = work_ + 80 * each_round > most_work_ || 2 * size > observations_;
  for (int slow_rounds = 0; slow_rounds < 2 && work_ + each_round <= most_work_;) {
    const double before = solver.squares();
    const bool has_ended = !iterate(solver, round);
    weights_ = solver.weights();
    score();
    if (has_ended) break;
    work_ += each_round;
    slow_rounds += solver.squares() > (is_last ? 0.97 : context_.budget.slow_fall) * before ? 1 : 0;
  }
  return context_.should_continue();
}

Fit GrowingNetwork::polished(const Samples& all) const {
  TanhResiduals residuals(all, waves_, context_.device);
  GeodesicSolver solver(residuals, kept_);
  const double affordable = most_work_ / 3 / GeodesicSolver::work(residuals.rows(), kept_.values.cols());
  iterate(solver, static_cast<int>(std::clamp(affordable, 5.0, 100.0)));
  const Matrix errors = solver.left_out_errors(all);
  return {best_.name, {solver.weights().network(waves_)}, all.targets.slice(0, errors.rows()) + errors};
}

bool GrowingNetwork::iterate(GeodesicSolver& solver, int iterations) const {
  while (iterations > 0 && context_.should_continue() && solver.iterate()) --iterations;
  return iterations == 0;
}

void GrowingNetwork::score() {
  const Network network = weights_.network(waves_);
  const Matrix outputs = network(split_.held.inputs);
  const double error = typical_error(outputs, split_.held);
  if (!(error < error_)) return;
  error_ = error;
  kept_ = weights_;
  best_ = {
      fmt::format("tanh, {} x 2 units{}", weights_.width, waves_.count() > 0 ? " on waves" : ""), {network}, outputs};
}

}  // namespace tandem
