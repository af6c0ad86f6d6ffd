// Levenberg-Marquardt, and its Bayesian regularisation.

#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "device/device.h"
#include "matrix/operations/symmetric.h"
#include "optim/numerics.h"
#include "optim/run.h"
#include "tandem/matrix/operations.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// The damping's bounds, as multiples of the loss scale.
constexpr double least_damping = 1e-20;
constexpr double greatest_damping = 1e20;

// Solves systems with the matrix G + shift I, where G = A'A. If A has fewer rows than columns, it works through A A'.
// Once `should_continue` is false, the methods return early and their results mean nothing.
class NormalEquations {
 public:
  NormalEquations(LeastSquaresObjective& objective, const Matrix& weights, bool needs_trace,
                  std::function<bool()> should_continue)
      : objective_(objective),
        should_continue_(std::move(should_continue)),
        is_in_row_space_(objective.factor_rows() < weights.cols()),
        size_(std::min(objective.factor_rows(), weights.cols())),
        block_rows_(checked_block_rows(weights, needs_trace)),
        gram_(size_, weights),
        system_(size_ + (needs_trace ? size_ : 1), size_, weights.dtype(), weights.device(), "a Cholesky factor") {}

  std::vector<double> column_lengths(const Matrix& weights) {
    std::vector<double> lengths(weights.cols());
    for_each_block(weights, [&](const Matrix& block, bool) {
      const std::vector<double> values = block.to_vector<double>();
      for (std::size_t i = 0; i < values.size(); ++i) {
        lengths[i % lengths.size()] = std::hypot(lengths[i % lengths.size()], values[i]);
      }
    });
    return lengths;
  }

  // Forms G at the weights, with A's columns multiplied by `factors` unless that is empty.
  void linearize(const Matrix& weights, const Matrix& factors) {
    matrix_ = gram_.square();
    if (!is_in_row_space_ && objective_.gram(weights, matrix_, should_continue_)) {
      if (factors.empty()) return;
      scale_columns(matrix_, factors);
      return scale_rows(matrix_, factors.reshape(size_, 1));
    }
    for_each_block(weights, [&](const Matrix& block, bool is_first) {
      if (!factors.empty()) scale_columns(block, factors);
      if (!is_in_row_space_) gram_.add(block, is_first, should_continue_);
    });
    matrix_ = is_in_row_space_ ? gram_.of_rows(block_, should_continue_) : gram_.total();
  }

  // Solves (G + shift I) step = -gradient. The step is not finite if the factorisation fails.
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
    // Rounding gives G false eigenvalues of either sign, which a smaller shift would count as anything.
    shift = std::max(shift, machine_epsilon(matrix_.dtype()) * trace());
    const Matrix inverse = system_.slice(size_, 2 * size_);
    fill(inverse, 0);
    add_to_diagonal(inverse, 1);
    factor(shift, size_);
    return static_cast<double>(size_) - shift * dot(inverse, inverse);
  }

 private:
  void for_each_block(const Matrix& weights, const std::function<void(const Matrix&, bool is_first)>& take) {
    if (block_.empty()) {
      block_ = Matrix(block_rows_, weights.cols(), weights.dtype(), weights.device(), "a block of the Jacobian");
    }
    const Index rows = objective_.factor_rows();
    for (Index first = 0; first < rows && should_continue_(); first += block_.rows()) {
      const Matrix block = block_.slice(0, std::min(block_.rows(), rows - first));
      objective_.factor(weights, first, block);
      take(block, first == 0);
    }
  }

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

  double trace() const {
    const Matrix places(1, size_, Dtype::int64), diagonal = matrix_.create(size_, 1);
    places.generate([&](Index, Index at) { return at * (size_ + 1); });
    gather_rows(matrix_.reshape(size_ * size_, 1), places, diagonal);
    return total_of(column_sums(diagonal));
  }

  void factor(double shift, Index further_rows) const {
    system_.copy_from(matrix_);
    add_to_diagonal(system_, shift);
    factor_cholesky(system_.slice(0, size_ + further_rows), should_continue_);
  }

  LeastSquaresObjective& objective_;
  std::function<bool()> should_continue_;
  bool is_in_row_space_;
  Index size_, block_rows_;
  Matrix block_;
  Gram gram_;
  Matrix system_, matrix_;
};

// The scales by which Levenberg-Marquardt damps weights that have no common one. A weight's scale follows the largest
// size that the weight has had, so the damping holds back relative changes. Unlike Marquardt's diagonal, this keeps a
// weight on which the loss hardly depends from running off to where the loss does not depend on it at all.
class WeightScales {
 public:
  WeightScales(const Matrix& weights, SolverRun& run)
      : sizes_(1, weights.cols(), Dtype::float64), factors_(weights.create()) {
    fill(sizes_, 0);
    run.checkpoint_as("weight_sizes", sizes_);
    run.checkpoint_as("reach", reach_);
  }

  // Whether a weight has no scale yet, so that update() needs the lengths of the Jacobian's columns.
  bool is_incomplete() const { return std::ranges::count(sizes_.values<double>(), 0.0) > 0; }

  // `columns` has the lengths of the Jacobian's columns, or is empty.
  void update(const Matrix& weights, const std::vector<double>& columns, double loss) {
    const std::vector<double> values = weights.to_vector<double>();
    if (reach_ == 0) {
      for (std::size_t i = 0; i < columns.size(); ++i) reach_ = std::max(reach_, columns[i] * std::abs(values[i]));
      // Weights at or near zero say nothing of their sizes, but the residuals say how far there is to go.
      if (const double residuals = std::sqrt(2 * std::abs(loss)); reach_ < residuals / 1024) reach_ = residuals;
      if (reach_ == 0) reach_ = 1;
    }
    const double negligible = std::pow(machine_epsilon(weights.dtype()), 0.75);
    const std::span<double> sizes = sizes_.values<double>();
    std::vector<double> factors(sizes.size());
    length_ = 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      // A weight that starts at zero, or all but, is given the size at which it would matter as much as any.
      if (sizes[i] == 0 && columns[i] > 0 && std::abs(values[i]) < negligible * reach_ / columns[i]) {
        sizes[i] = reach_ / columns[i];
      }
      sizes[i] = std::max(sizes[i], std::abs(values[i]));
      factors[i] = sizes[i] / reach_;
      if (factors[i] > 0) length_ = std::hypot(length_, values[i] / factors[i]);
    }
    factors_.copy_from(Matrix(1, factors_.cols(), factors).to(factors_.dtype()));
  }

  // The factors, on the weights' device, that gave the Jacobian's longest column the length 1 at the start.
  const Matrix& factors() const { return factors_; }
  // The loss as a share of what the weights could change at the start.
  double share_of(double loss) const { return loss / reach_ / reach_; }
  // The norm of the weights divided by the factors.
  double length() const { return length_; }

 private:
  Matrix sizes_, factors_;
  double reach_ = 0;  // The most that the residuals changed with a weight's size, at the start.
  double length_ = 0;
};

class LevenbergMarquardt {
 public:
  LevenbergMarquardt(LeastSquaresObjective& objective, const Matrix& weights, const LmOptions& options, SolverRun& run)
      : objective_(objective),
        options_(options),
        run_(run),
        weights_(weights),
        equations_(objective, weights, options.bayesian, [&run] { return !run.interruption(); }),
        gradient_(weights.create()),
        step_(weights.create()),
        trial_(weights.create()),
        loss_(total_of(objective.loss(weights))) {
    // A penalty ties the weights to one scale.
    if (!objective.is_model() && !options.bayesian && objective.l2() == 0) scales_.emplace(weights, run);
    if (!objective.is_model() && !scales_) loss_scale_ = loss_scale_for(std::abs(loss_));
    damping_ = options.damping.value_or(scales_ ? 1 : 0.01) * loss_scale_;
    if (!scales_) run.carry_over("lm_damping", damping_);
    if (options.bayesian) run.carry_over("lm_penalty", penalty_);
    run.checkpoint_loss_scale(loss_scale_);
    run.checkpoint_as("loss", loss_);
    run.checkpoint_as("damping", damping_);
    run.checkpoint_as("penalty", penalty_);
    run.checkpoint_as("effective_parameters", effective_parameters_);
  }

  double loss() const { return loss_; }

  SolverRun::Outcome iterate() {
    if (scales_) {
      const auto columns = scales_->is_incomplete() ? equations_.column_lengths(weights_) : std::vector<double>();
      if (const auto reason = run_.interruption()) return {reason};
      scales_->update(weights_, columns, loss_);
    }
    equations_.linearize(weights_, scales_ ? scales_->factors() : Matrix());
    // A minimum for the present penalty does not end the run while the evidence asks for another.
    for (const double damping = damping_;;) {
      const bool is_held_back = options_.bayesian && estimate_penalty();
      SolverRun::Outcome outcome = step();
      if (!outcome.stop) return outcome;
      damping_ = damping;
      const bool is_stuck = outcome.stop == StopReason::converged || outcome.stop == StopReason::zero_gradient ||
                            outcome.stop == StopReason::line_search_failed;
      if (!is_held_back || !is_stuck) return outcome;
    }
  }

  void describe(Summary& summary) const {
    if (!options_.bayesian || penalty_ == 0) return;
    summary.l2 = penalty_;
    summary.effective_parameters = effective_parameters_;
  }

 private:
  enum class TrialResult : std::uint8_t { unsolved, lost_in_rounding, refused, taken };

  SolverRun::Outcome step() {
    if (const auto reason = run_.interruption()) return {reason};
    sum_parts(checked(objective_.evaluate(weights_), weights_).gradient, penalty_, weights_, gradient_);
    if (scales_) scale_columns(gradient_, scales_->factors());
    if (const auto reason = stop_reason_for(dot(gradient_, gradient_))) return {reason};

    trials_ = 0;
    has_missed_prediction_ = false;
    const double first_damping = damping_;
    TrialResult trial = TrialResult::unsolved;
    for (; damping_ < greatest_damping * loss_scale_ && !run_.interruption(); damping_ *= options_.damping_boost) {
      trial = try_step(/*is_probe=*/false);
      if (trial == TrialResult::taken) return taken_step();
      if (trial == TrialResult::lost_in_rounding) break;
    }
    // A step that only the damping keeps small is no sign of a minimum.
    const bool is_small = trial == TrialResult::lost_in_rounding;
    const double least = std::max(lowest_damping(), (objective_.l2() + penalty_) / 16);
    for (damping_ = first_damping / 16; is_small && damping_ >= least && !run_.interruption(); damping_ /= 16) {
      trial = try_step(/*is_probe=*/true);
      if (trial == TrialResult::taken) return taken_step();
      if (trial == TrialResult::unsolved || has_missed_prediction_) break;
    }
    if (const auto reason = run_.interruption()) return {reason};
    return {is_small && !has_missed_prediction_ ? StopReason::converged : StopReason::line_search_failed};
  }

  // A probe, which tries less damping, must reach a share of its predicted decrease: rounding alone lowers some losses.
  TrialResult try_step(bool is_probe) {
    ++trials_;
    equations_.solve(gradient_, objective_.l2() + penalty_ + damping_, step_);
    const TrialStep tried{-dot(gradient_, step_), norm_of(step_)};
    if (run_.interruption() || !std::isfinite(tried.predicted_decrease) || tried.predicted_decrease < 0)
      return TrialResult::unsolved;
    const double squares = dot(weights_, weights_);
    const double before = loss_ + (penalty_ > 0 ? penalty_ / 2 * squares : 0);
    const double length = scales_ ? scales_->length() : std::sqrt(squares);
    const bool is_lost = tried.is_lost_in_rounding(before, length, weights_.dtype());
    if (is_lost && is_probe) return TrialResult::lost_in_rounding;

    if (scales_) scale_columns(step_, scales_->factors());
    add(weights_, step_, trial_);
    const double loss = total_of(objective_.loss(trial_));
    if (loss + (penalty_ > 0 ? penalty_ / 2 * dot(trial_, trial_) : 0) <
        before - (is_probe ? tried.predicted_decrease / 8 : 0)) {
      weights_.copy_from(trial_);
      loss_ = loss;
      return TrialResult::taken;
    }
    const double precision = std::sqrt(machine_epsilon(weights_.dtype()));
    if (tried.predicted_decrease > std::abs(before) / 100 && tried.length > precision * length)
      has_missed_prediction_ = true;
    return is_lost ? TrialResult::lost_in_rounding : TrialResult::refused;
  }

  // The curvature may fall as far as the loss does, as it does from a poor start on an exponential.
  double lowest_damping() const {
    const double size = scales_ ? std::min(1.0, scales_->share_of(std::abs(loss_))) : loss_scale_;
    return std::max(least_damping * size, least_normal(weights_.dtype()));
  }

  SolverRun::Outcome taken_step() {
    damping_ = std::max(lowest_damping(), damping_ * options_.damping_drop);
    SolverRun::Outcome outcome{.loss = loss_, .details = {{"damping", damping_}, {"trials", trials_}}};
    if (options_.bayesian) {
      outcome.details.insert(outcome.details.end(),
                             {{"l2", penalty_}, {"effective_parameters", effective_parameters_}});
    }
    return outcome;
  }

  // Moves the penalty towards MacKay's fixed point for the evidence. Returns whether the move was capped.
  bool estimate_penalty() {
    const double first_penalty = 0.1 * loss_scale_ / std::max(objective_.observations(), 100.0);
    // Early errors are misfit, and would ask for a penalty that prevents all fitting.
    constexpr double most_growth = 3, most_fall = 10;
    const double last = penalty_ > 0 ? penalty_ : first_penalty;
    const double count = equations_.effective_parameters(last);
    if (run_.interruption()) return false;
    penalty_ = most_growth * last;
    if (!std::isfinite(count)) return false;
    effective_parameters_ = std::max(count, 0.0);
    const std::optional<double> rows = objective_.likelihood_rows();
    const double freedom = objective_.observations() - effective_parameters_;
    const double noise = rows ? 1 / *rows : 2 * loss_ / std::max(freedom, 1.0);
    const double wanted = effective_parameters_ * noise / dot(weights_, weights_);
    const double least = least_damping * loss_scale_;
    if (!(wanted < penalty_)) return wanted > penalty_ && penalty_ < greatest_damping * loss_scale_;
    penalty_ = std::max({wanted, last / most_fall, least});
    return penalty_ > std::max(wanted, least);
  }

  LeastSquaresObjective& objective_;
  const LmOptions& options_;
  SolverRun& run_;
  const Matrix& weights_;
  NormalEquations equations_;
  Matrix gradient_, step_, trial_;
  double loss_;                         // The objective's loss, without the estimated penalty.
  std::optional<WeightScales> scales_;  // If present, the gradient and the damping are for the scaled weights.
  double loss_scale_ = 1, damping_ = 0;
  double trials_ = 0;
  bool has_missed_prediction_ = false;  // A step with a large predicted decrease failed, so this is no minimum.
  double penalty_ = 0, effective_parameters_ = 0;
};

}  // namespace

Summary minimize(LeastSquaresObjective& objective, const Matrix& weights, const LmOptions& options,
                 const Stopping& stopping) {
  require_within(options.damping.value_or(1), least_damping, greatest_damping, "the damping");
  require_within(options.damping_drop, 0, 1, "the damping's drop");
  require_at_least(options.damping_boost, 1.01, "the damping's boost");
  if (objective.factor_rows() < 1) fail<ShapeError>("there are no residuals");
  if (options.bayesian && objective.l2() != 0) fail<OptionError>("give either l2 or Bayesian regularisation");

  // A hard curve takes a thousand iterations, each far cheaper than a network's.
  SolverRun run(objective, weights, stopping, objective.is_model() ? usual_iteration_limit : 10'000);
  LevenbergMarquardt solver(objective, weights, options, run);
  Summary summary = run.run_on_host(solver.loss(), [&] { return solver.iterate(); }, /*is_last_best=*/true);
  solver.describe(summary);
  return summary;
}

}  // namespace tandem
