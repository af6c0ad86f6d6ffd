// L-BFGS (Liu and Nocedal 1989), with a strong Wolfe line search (Nocedal and Wright 2006, section 3.5).

#include <cmath>
#include <numeric>

#include "optim/numerics.h"
#include "optim/run.h"
#include "tandem/core/profile.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// The latest steps and changes of the gradient. The two-loop recursion runs on the host, on their inner products, so
// the device does two matrix products and one wait for each direction (Chen, Wang and Zhou 2014).
class LbfgsMemory {
 public:
  LbfgsMemory(Index pairs, const Matrix& weights, SolverRun& run)
      : pairs_(pairs),
        basis_(2 * pairs + 1, weights.cols(), weights.dtype(), weights.device(), "the solver's state"),
        newest_(weights.create(3)),
        products_(basis_.rows(), basis_.rows(), Dtype::float64) {
    for (const Matrix& matrix : {basis_, newest_, products_}) fill(matrix, 0);
    run.checkpoint_as("basis", basis_);
    run.checkpoint_as("products", products_);
    run.checkpoint_as("pairs", count_);
  }

  Matrix gradient() const { return basis_.row(2 * pairs_); }
  bool is_empty() const { return count_ == 0; }
  void clear() { count_ = 0; }

  // A backup lies on the host, since a device may have no room for a second copy of the memory.
  struct Backup {
    Matrix basis, products;
    Index count;
  };
  Backup backup() const { return {copy_on_host(basis_), products_.clone(), count_}; }
  void restore(const Backup& backup) {
    basis_.copy_from(backup.basis);
    products_.copy_from(backup.products);
    count_ = backup.count;
  }

  // Stores a step, given the gradient after it. A pair that shows no positive curvature clears the memory.
  void record(const Matrix& step, double length, const Matrix& after) {
    const Index slot = 2 * (count_++ % pairs_);
    add(step, step, newest_.row(0), length, 0);
    add(after, gradient(), newest_.row(1), 1, -1);
    newest_.copy_from(after, {.at = 2});
    basis_.copy_from(newest_, {0, 2, slot});
    gradient().copy_from(after);

    const Matrix found = basis_.create(basis_.rows(), 3);
    multiply(basis_, newest_, found, {.transpose_b = true});
    const std::vector<double> values = found.to_vector<double>();
    for (Index i = 0; i < found.size(); ++i) {
      const Index own = i % 3 < 2 ? slot + i % 3 : 2 * pairs_;
      product(own, i / 3) = product(i / 3, own) = values[i];
    }
    if (!(product(slot, slot + 1) > 0 && product(slot + 1, slot + 1) > 0)) clear();
  }

  void find_direction(const Matrix& direction) const {
    std::vector<double> coefficients(basis_.rows());
    std::vector<double> alphas(pairs_);
    coefficients.back() = -1;
    const auto along = [&](Index row) {
      return std::inner_product(coefficients.begin(), coefficients.end(), &product(row, 0), 0.0);
    };
    const Index oldest = std::max<Index>(0, count_ - pairs_);
    for (Index pair = count_ - 1; pair >= oldest; --pair) {
      const Index slot = 2 * (pair % pairs_);
      coefficients[slot + 1] -= alphas[slot / 2] = along(slot) / product(slot, slot + 1);
    }
    if (const Index last = 2 * ((count_ - 1) % pairs_); count_ > 0) {
      for (double& factor : coefficients) factor *= product(last, last + 1) / product(last + 1, last + 1);
    }
    for (Index pair = oldest; pair < count_; ++pair) {
      const Index slot = 2 * (pair % pairs_);
      coefficients[slot] += alphas[slot / 2] - along(slot + 1) / product(slot, slot + 1);
    }
    multiply(Matrix(1, basis_.rows(), coefficients).to(basis_.dtype()).to(basis_.device()), basis_, direction);
  }

 private:
  double& product(Index a, Index b) const { return products_.values<double>()[a * products_.cols() + b]; }

  Index pairs_;
  Matrix basis_;  // Each pair's step and change of gradient, and then the current gradient.
  Matrix newest_, products_;
  Index count_ = 0;
};

struct LinePoint {
  double length, loss, slope;
};

// The step length at the minimum of the cubic through two points, kept away from both.
double cubic_minimum(const LinePoint& a, const LinePoint& b) {
  const double gap = b.length - a.length;
  if (!std::isfinite(b.loss + b.slope)) return a.length + gap / 10;
  const double d1 = a.slope + b.slope - 3 * (b.loss - a.loss) / gap;
  const double d2 = std::copysign(std::sqrt(d1 * d1 - a.slope * b.slope), gap);
  const double factor = 1 - (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2);
  return a.length + gap * (std::isfinite(factor) ? std::clamp(factor, 0.1, 0.9) : 0.5);
}

class Lbfgs {
 public:
  Lbfgs(Objective& objective, const Matrix& weights, const LbfgsOptions& options, SolverRun& run)
      : objective_(objective),
        options_(options),
        run_(run),
        weights_(weights),
        memory_(options.memory, weights, run),
        direction_(weights.create()),
        trial_(weights.create()),
        trial_gradient_(weights.create()),
        best_gradient_(weights.create()),
        loss_(evaluate(weights, memory_.gradient())) {
    // The memory multiplies gradients in their own precision, where the products must stay in range.
    loss_scale_ = loss_scale_for(largest_magnitude(memory_.gradient()));
    add(memory_.gradient(), memory_.gradient(), memory_.gradient(), 1 / loss_scale_, 0);
    loss_ /= loss_scale_;
    run.checkpoint_loss_scale(loss_scale_);
    run.checkpoint_as("loss", loss_);
    run.checkpoint_as("trusts_slopes", trusts_slopes_);
    if (options.max_evaluations) run.checkpoint_as("evaluations", all_evaluations_);
  }

  double loss() const { return loss_ * loss_scale_; }

  SolverRun::Outcome iterate() {
    const double tolerance = options_.gradient_tolerance;
    if (tolerance > 0 && largest_magnitude(memory_.gradient()) * loss_scale_ <= tolerance &&
        std::isfinite(norm_of(memory_.gradient()))) {
      return {StopReason::small_gradient};
    }
    if (options_.max_evaluations && all_evaluations_ >= *options_.max_evaluations)
      return {StopReason::evaluation_limit};
    evaluations_ = 0;
    const SolverRun::Outcome by_loss = trusts_slopes_ ? SolverRun::Outcome{StopReason::converged} : step_by_loss();
    const bool is_stuck = by_loss.stop == StopReason::converged || by_loss.stop == StopReason::line_search_failed;
    // A network's loss of zero has nowhere to fall.
    SolverRun::Outcome outcome = is_stuck && loss_ != 0 ? step_by_slopes().value_or(by_loss) : by_loss;
    if (is_stuck && outcome.stop && loss_ != 0 && !objective_.is_model()) outcome = restart().value_or(outcome);
    if (outcome.stop && interruption_) outcome.stop = interruption_;
    all_evaluations_ += static_cast<Index>(evaluations_);
    return outcome;
  }

 private:
  enum class Criterion : std::uint8_t { loss, slopes };

  double evaluate(const Matrix& weights, const Matrix& gradient) {
    const Evaluation parts = checked(objective_.evaluate(weights), weights);
    sum_parts(parts.gradient, 0, weights, gradient);
    if (loss_scale_ != 1) add(gradient, gradient, gradient, 1 / loss_scale_, 0);
    return total_of(parts.loss) / loss_scale_;
  }

  // Finds the next direction, and returns the slope along it.
  double next_direction() {
    memory_.find_direction(direction_);
    return dot(memory_.gradient(), direction_);
  }

  SolverRun::Outcome move(double length) {
    add(weights_, direction_, weights_, 1, length);
    memory_.record(direction_, length, best_gradient_);
    loss_ = best_loss_;
    has_moved_ = true;
    return {.loss = loss(), .details = {{"alpha", length}, {"evaluations", evaluations_}}};
  }

  SolverRun::Outcome step_by_loss() {
    for (;; memory_.clear()) {
      const double slope = next_direction();
      if (const auto reason = stop_reason_for(-slope); reason && memory_.is_empty()) return {reason};
      if (!(slope < 0)) continue;
      if (const double length = search_line(slope, Criterion::loss); length > 0) return move(length);
      if (interruption_) return {interruption_};
      // A steepest-descent step has no natural length, so the curvature that the search met supplies one.
      const double expected_length = memory_.is_empty() ? secant_length_ : 1;
      const double size = norm_of(weights_);
      if (!std::isfinite(size)) return {StopReason::diverged};
      const TrialStep tried{-slope * expected_length, expected_length * norm_of(direction_)};
      if (tried.is_lost_in_rounding(loss_, size, weights_.dtype())) return {StopReason::converged};
      if (memory_.is_empty()) return {StopReason::line_search_failed};
    }
  }

  // Rounding hides a small fall in the loss long before it hides a slope (Hager and Zhang 2005). So steps are accepted
  // by their slopes alone until the loss confirms them, and are undone if it does not.
  std::optional<SolverRun::Outcome> step_by_slopes() {
    constexpr int most_evaluations = 100;
    const double last_evaluation = evaluations_ + most_evaluations;
    const double lowest = loss_;
    std::optional<std::pair<Matrix, LbfgsMemory::Backup>> before;
    while (evaluations_ < last_evaluation) {
      const double slope = next_direction();
      const double length = slope < 0 ? search_line(slope, Criterion::slopes) : 0;
      if (length == 0) break;
      if (best_loss_ < lowest) {
        trusts_slopes_ = true;
        return move(length);
      }
      if (!before) before.emplace(copy_on_host(weights_), memory_.backup());
      move(length);
    }
    if (before) {
      weights_.copy_from(before->first);
      memory_.restore(before->second);
      loss_ = lowest;
    }
    return std::nullopt;
  }

  // Where the variables differ widely in size, the memory can hold the stiffest curvature alone, and its steps vanish
  // far from the minimum. So steepest descent gets a last try, first unscaled and then relative to each variable.
  std::optional<SolverRun::Outcome> restart() {
    const double epsilon = machine_epsilon(weights_.dtype());
    memory_.clear();
    trusts_slopes_ = false;
    double slope = next_direction();
    for (const bool is_relative : {false, true}) {
      if (is_relative) {
        multiply_elements(direction_, weights_, direction_);
        multiply_elements(direction_, weights_, direction_);
        slope = dot(memory_.gradient(), direction_);
      }
      if (!(slope < 0) || std::isinf(slope)) continue;
      const double length = search_line(slope, Criterion::loss, std::abs(loss_) / -slope);
      if (length > 0 && best_loss_ < loss_ - 0x1p12 * epsilon * std::abs(loss_)) return move(length);
    }
    // The relative gradient of Dennis and Schnabel (1983) tells a minimum from a wrong gradient. It is blind at zero.
    const bool is_flat = std::sqrt(-slope) < std::pow(epsilon, 0.25) * std::abs(loss_) &&
                         std::ranges::count(weights_.to_vector<double>(), 0.0) == 0;
    return is_flat && has_moved_ ? std::optional(SolverRun::Outcome{StopReason::converged}) : std::nullopt;
  }

  // Returns the step length with the lowest sufficient decrease, and sets best_loss_ and best_gradient_; or returns 0.
  double search_line(double slope, Criterion criterion, std::optional<double> first_length = {}) {
    const ProfilePhase phase("line_search");
    constexpr int most_trials = 30;
    LinePoint low{0, loss_, slope};
    std::optional<LinePoint> high;
    // Without a memory the first trial moves the weights by 1, or by enough to show if they are large.
    double length = memory_.is_empty() ? std::max(1.0, norm_of(weights_) / 1024) / std::sqrt(-slope) : 1;
    length = first_length.value_or(length);
    secant_length_ = HUGE_VAL;
    for (int trial = 0; trial < most_trials; ++trial) {
      if (evaluations_ > 0) interruption_ = run_.interruption();
      if (interruption_) return 0;
      ++evaluations_;
      add(weights_, direction_, trial_, 1, length);
      const double loss = evaluate(trial_, trial_gradient_);
      const double end_slope = dot(trial_gradient_, direction_);
      if (trial == 0 && end_slope > slope) secant_length_ = length * slope / (slope - end_slope);
      const LinePoint point{length, criterion == Criterion::loss ? loss : loss_ + length * (slope + end_slope) / 2,
                            end_slope};
      if (!std::isfinite(loss + point.slope) || point.loss >= low.loss ||
          point.loss > loss_ + options_.sufficient_decrease * length * slope) {
        high = point;
      } else {
        best_loss_ = loss;
        std::swap(best_gradient_, trial_gradient_);
        if (std::abs(point.slope) <= -options_.flattening * slope) return length;
        if (point.slope * (high ? high->length - length : 1) >= 0) high = low;
        low = point;
      }
      length = high ? cubic_minimum(low, *high) : 4 * length;
    }
    return low.length;
  }

  Objective& objective_;
  const LbfgsOptions& options_;
  SolverRun& run_;
  const Matrix& weights_;
  LbfgsMemory memory_;
  Matrix direction_, trial_, trial_gradient_, best_gradient_;
  double loss_scale_ = 1;  // Every loss and gradient in this class is divided by this.
  double loss_;
  double secant_length_ = 0;  // The step length at which the last search's first two slopes put the minimum.
  std::optional<StopReason> interruption_;
  double best_loss_ = 0;
  double evaluations_ = 0;  // In this iteration.
  Index all_evaluations_ = 1;
  bool has_moved_ = false;
  bool trusts_slopes_ = false;  // Set once the slopes have led downhill where the loss showed no way.
};

}  // namespace

Summary minimize(Objective& objective, const Matrix& weights, const LbfgsOptions& options, const Stopping& stopping) {
  require_within(options.memory, 1, 1000, "the memory");
  require_within(options.flattening, 0, 1, "the flattening");
  require_within(options.sufficient_decrease, 0, options.flattening, "the sufficient decrease");
  require_at_least(options.gradient_tolerance, 0, "the tolerance");
  require_at_least(options.max_evaluations.value_or(1), 1, "the limit on evaluations");
  SolverRun run(objective, weights, stopping);
  Lbfgs solver(objective, weights, options, run);
  return run.run_on_host(solver.loss(), [&] { return solver.iterate(); });
}

}  // namespace tandem
