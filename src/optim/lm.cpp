// Levenberg-Marquardt, and its Bayesian regularisation.

#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "device/state.h"
#include "matrix/symmetric.h"
#include "optim/run.h"
#include "optim/vectors.h"

namespace tandem {
namespace {

constexpr double least_damping = 1e-20;
constexpr double greatest_damping = 1e20;

// Systems with G + shift, where G = A'A. If A has fewer rows than columns they are solved by way of A A'.
class NormalEquations {
 public:
  NormalEquations(LeastSquaresObjective& objective, const Matrix& weights, bool needs_trace)
      : objective_(objective),
        is_in_row_space_(objective.factor_rows() < weights.cols()),
        size_(std::min(objective.factor_rows(), weights.cols())),
        block_rows_(checked_block_rows(weights, needs_trace)),
        gram_(size_, weights),
        system_(size_ + (needs_trace ? size_ : 1), size_, weights.dtype(), weights.device(), "a Cholesky factor") {}

  void linearize(const Matrix& weights) {
    matrix_ = gram_.square();
    if (!is_in_row_space_ && objective_.gram(weights, matrix_)) return;
    if (block_.empty()) {
      block_ = Matrix(block_rows_, weights.cols(), weights.dtype(), weights.device(), "a block of the Jacobian");
    }
    const Index rows = objective_.factor_rows();
    for (Index first = 0; first < rows; first += block_.rows()) {
      const Matrix block = block_.slice(0, std::min(block_.rows(), rows - first));
      objective_.factor(weights, first, block);
      if (!is_in_row_space_) gram_.add(block, first == 0);
    }
    matrix_ = is_in_row_space_ ? gram_.of_rows(block_) : gram_.total();
  }

  // step = -gradient / (G + shift). It is not finite if the factorisation fails.
  void solve(const Matrix& gradient, double shift, const Matrix& step) {
    const Matrix side = system_.row(size_);
    is_in_row_space_ ? multiply(gradient, block_, side, {.transpose_b = true}) : side.copy_from(gradient);
    factor(shift, 1);
    back_substitute(system_, side);
    if (!is_in_row_space_) return add(side, side, step, -1, 0);
    // Woodbury's identity.
    multiply(side, block_, step);
    add(step, gradient, step, 1 / shift, -1 / shift);
  }

  // The trace of G / (G + shift), which counts the directions that the data decide.
  double effective_parameters(double shift) {
    const Matrix inverse = system_.slice(size_, 2 * size_);
    fill(inverse, 0);
    add_to_diagonal(inverse, 1);
    factor(shift, size_);
    return static_cast<double>(size_) - shift * dot(inverse, inverse);
  }

 private:
  Index checked_block_rows(const Matrix& weights, bool needs_trace) const {
    const Device& device = weights.device();
    const Index unit = objective_.factor_unit();
    const Index rows =
        is_in_row_space_ ? size_ : std::min(objective_.factor_rows(), round_up(Gram::block_rows(size_, weights), unit));
    const auto bytes = [&](Index height, Index width) {
      return static_cast<double>(height) * static_cast<double>(width * size_of(weights.dtype()));
    };
    const double needed =
        bytes(rows, weights.cols()) + bytes(size_ * (Gram::copies(size_, device) + (needs_trace ? 2 : 1)), size_);
    if (needed > static_cast<double>(available_memory(device))) {
      fail<MemoryError>(
          "Levenberg-Marquardt needs {} for {} weights and {} residuals, but {} has {}; use the solver lbfgs",
          describe_bytes(static_cast<std::size_t>(std::min(needed, 0x1p63))), weights.cols(), objective_.factor_rows(),
          to_string(device), describe_bytes(available_memory(device)));
    }
    return rows;
  }

  void factor(double shift, Index further_rows) const {
    system_.copy_from(matrix_);
    add_to_diagonal(system_, shift);
    factor_cholesky(system_.slice(0, size_ + further_rows));
  }

  LeastSquaresObjective& objective_;
  bool is_in_row_space_;
  Index size_, block_rows_;
  Matrix block_;
  Gram gram_;
  Matrix system_, matrix_;
};

class LevenbergMarquardt {
 public:
  LevenbergMarquardt(LeastSquaresObjective& objective, const Matrix& weights, const LmOptions& options, Run& run)
      : objective_(objective),
        options_(options),
        run_(run),
        weights_(weights),
        equations_(objective, weights, options.bayesian),
        gradient_(weights.create()),
        step_(weights.create()),
        trial_(weights.create()),
        loss_(total_of(objective.loss(weights))),
        damping_(options.damping) {
    run.keep("loss", loss_);
    run.keep("damping", damping_);
    run.keep("penalty", penalty_);
    run.keep("effective_parameters", effective_parameters_);
  }

  double loss() const { return loss_; }

  Run::Outcome iterate() {
    equations_.linearize(weights_);
    if (!options_.bayesian) return step();
    // Weights that suit one penalty are not the end while the evidence asks for another.
    for (const double damping = damping_;; damping_ = damping) {
      const bool is_held_back = estimate_penalty();
      Run::Outcome outcome = step();
      if (!is_held_back || (outcome.stop != StopReason::converged && outcome.stop != StopReason::zero_gradient))
        return outcome;
    }
  }

  void describe(Summary& summary) const {
    if (!options_.bayesian || penalty_ == 0) return;
    summary.l2 = penalty_;
    summary.effective_parameters = effective_parameters_;
  }

 private:
  Run::Outcome step() {
    sum_parts(checked(objective_.evaluate(weights_), weights_).gradient, penalty_, weights_, gradient_);
    if (const std::optional<StopReason> reason = reason_in_gradient(dot(gradient_, gradient_))) return {reason};

    const double squares = dot(weights_, weights_);
    const double before = loss_ + penalty_ / 2 * squares;
    for (double trials = 1; damping_ < greatest_damping; ++trials, damping_ *= options_.damping_boost) {
      if (const std::optional<StopReason> reason = run_.reason_to_cut_short()) return {reason};
      equations_.solve(gradient_, objective_.l2() + penalty_ + damping_, step_);
      const double slope = dot(gradient_, step_);
      if (!std::isfinite(slope) || slope > 0) continue;
      add(weights_, step_, trial_);
      const double loss = total_of(objective_.loss(trial_));
      if (!(loss + (penalty_ > 0 ? penalty_ / 2 * dot(trial_, trial_) : 0) < before)) {
        if (is_lost_in_rounding(slope, before, step_, weights_)) return {StopReason::converged};
        continue;
      }
      weights_.copy_from(trial_);
      loss_ = loss;
      damping_ = std::max(least_damping, damping_ * options_.damping_drop);
      Run::Outcome outcome{.loss = loss_, .details = {{"damping", damping_}, {"trials", trials}}};
      if (options_.bayesian) {
        outcome.details.insert(outcome.details.end(),
                               {{"l2", penalty_}, {"effective_parameters", effective_parameters_}});
      }
      return outcome;
    }
    return {StopReason::line_search_failed};
  }

  // A step towards MacKay's fixed point for the evidence. Returns whether it asked for more than it got.
  bool estimate_penalty() {
    const double first_penalty = 0.1 / std::max(objective_.observations(), 100.0);
    // Early errors are misfit, and would ask for a penalty that prevents all fitting.
    constexpr double most_growth = 3;
    const double last = penalty_ > 0 ? penalty_ : first_penalty;
    const double count = equations_.effective_parameters(last);
    penalty_ = most_growth * last;
    if (!std::isfinite(count)) return false;
    effective_parameters_ = std::max(count, 0.0);
    const std::optional<double> rows = objective_.likelihood_rows();
    const double freedom = objective_.observations() - effective_parameters_;
    const double noise = rows ? 1 / *rows : 2 * loss_ / std::max(freedom, 1.0);
    const double wanted = effective_parameters_ * noise / dot(weights_, weights_);
    if (wanted < penalty_) penalty_ = std::max(wanted, least_damping);
    return wanted > penalty_ && penalty_ < greatest_damping;
  }

  LeastSquaresObjective& objective_;
  const LmOptions& options_;
  Run& run_;
  const Matrix& weights_;
  NormalEquations equations_;
  Matrix gradient_, step_, trial_;
  double loss_;  // The objective's own, without the estimated penalty.
  double damping_;
  double penalty_ = 0, effective_parameters_ = 0;
};

}  // namespace

Summary minimize(LeastSquaresObjective& objective, const Matrix& weights, std::same_as<LmOptions> auto options,
                 const Stopping& stopping) {
  require_within(options.damping, least_damping, greatest_damping, "the damping");
  require_within(options.damping_drop, 0, 1, "the damping's drop");
  require_within(options.damping_boost, 1.01, std::numeric_limits<double>::max(), "the damping's boost");
  if (objective.factor_rows() < 1) fail<ShapeError>("there are no residuals");
  if (options.bayesian && objective.l2() != 0) fail<OptionError>("give either l2 or Bayesian regularisation");

  Run run(weights, stopping);
  LevenbergMarquardt solver(objective, weights, options, run);
  Summary summary = run.drive(solver.loss(), [&] { return solver.iterate(); }, /*is_last_best=*/true);
  solver.describe(summary);
  return summary;
}

template Summary minimize(LeastSquaresObjective&, const Matrix&, LmOptions, const Stopping&);

}  // namespace tandem
