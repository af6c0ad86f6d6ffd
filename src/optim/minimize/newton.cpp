// The subsampled Gauss-Newton method of Wang, Tan and Lin (2020).

#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/random.h"
#include "optim/numerics.h"
#include "optim/run.h"
#include "tandem/core/profile.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

constexpr int most_halvings = 30;
constexpr double least_newton_damping = 1e-15;
constexpr double greatest_newton_damping = 1e15;

// Draws consecutive blocks of a shuffle of the rows. The last block wraps round, and the next starts a new shuffle.
class RowSampler {
 public:
  RowSampler(Index rows, std::uint64_t seed, Device device) : rows_(rows), seed_(seed), device_(std::move(device)) {}

  void add_to_checkpoint(SolverRun& run, const std::string& name) {
    run.checkpoint_as(name + "_shuffle", shuffle_);
    run.checkpoint_as(name + "_next", next_);
  }

  Matrix draw(Index count) {
    if (next_ >= rows_) {
      ++shuffle_;
      next_ = 0;
    }
    if (std::exchange(held_shuffle_, shuffle_) != shuffle_)
      order_ = Random(Random(seed_).bits() + shuffle_).permutation(rows_);
    std::vector<Index> block(count);
    for (Index& row : block) row = order_[next_++ % rows_];
    return Matrix(1, count, block).to(device_);
  }

 private:
  Index rows_;
  std::uint64_t seed_;
  Device device_;
  std::vector<Index> order_;
  Index shuffle_ = 0, held_shuffle_ = -1, next_ = 0;
};

class Newton {
 public:
  Newton(CurvedObjective& objective, const Matrix& weights, const NewtonOptions& options, SolverRun& run)
      : objective_(objective),
        options_(options),
        run_(run),
        weights_(weights),
        curvature_rows_(std::min(objective.rows(), options.curvature_rows.value_or(ceil_div(objective.rows(), 20)))),
        gradient_rows_(static_cast<double>(options.gradient_rows.value_or(0))),
        curvature_sampler_(objective.rows(), options.seed, weights.device()),
        gradient_sampler_(objective.rows(), ~options.seed, weights.device()),
        damping_(options.damping) {
    for (Matrix* vector : {&gradient_, &trial_, &step_, &residual_, &search_, &product_}) {
      *vector = Matrix(1, weights.cols(), weights.dtype(), weights.device(), "the solver's state");
      fill(*vector, 0);
    }
    draw_gradient_rows();
    loss_ = evaluate(weights_, gradient_);
    if (!objective.is_model()) loss_scale_ = loss_scale_for(std::max(std::abs(loss_), largest_magnitude(gradient_)));
    damping_ *= loss_scale_;
    add_to_checkpoint();
  }

  double loss() const { return loss_; }

  SolverRun::Outcome iterate() {
    const double gradient_norm = norm_of(gradient_);
    if (const auto reason = stop_reason_for(gradient_norm)) return {.stop = reason};
    const bool takes_all = curvature_rows_ == objective_.rows();
    form_ = objective_.set_curvature(weights_, takes_all ? Matrix() : curvature_sampler_.draw(curvature_rows_),
                                     options_.form);
    return step(gradient_norm);
  }

  CurvatureForm form() const { return form_; }

 private:
  SolverRun::Outcome step(double gradient_norm) {
    const Index cg_steps = solve(gradient_norm / loss_scale_);
    if (const auto reason = run_.interruption()) return {.stop = reason};

    // (G + l2 + damping) d = -g - r, and the model of the loss leaves the damping out.
    const double slope = dot(gradient_, step_);
    const double curvature = -slope - loss_scale_ * dot(step_, residual_) - damping_ * dot(step_, step_);
    const double before = loss_;
    const std::optional<double> length = search_line(slope);
    if (!length) {
      if (const auto reason = run_.interruption()) return {.stop = reason};
      const TrialStep tried{-slope, norm_of(step_)};
      if (!(slope < 0) || !tried.is_lost_in_rounding(loss_, norm_of(weights_), weights_.dtype())) {
        return {.stop = StopReason::line_search_failed};
      }
      // A step that only the damping keeps small is no sign of a minimum.
      if (damping_ * dot(step_, step_) <= curvature || damping_ <= least_newton_damping * loss_scale_) {
        return {.stop = StopReason::converged};
      }
      damping_ /= 1024;
      return step(gradient_norm);
    }

    const double actual = loss_ - before;
    const double predicted = *length * slope + *length * *length * curvature / 2;
    const double ratio = actual / predicted;
    if (ratio < 0.25 && damping_ < greatest_newton_damping * loss_scale_) damping_ *= options_.damping_boost;
    if (ratio >= 0.75 && damping_ > least_newton_damping * loss_scale_) damping_ *= options_.damping_drop;
    loss_ = loss_for_next_step();
    return {.loss = loss_,
            .details = {{"f", before + actual},
                        {"gnorm", norm_of(gradient_)},
                        {"alpha", *length},
                        {"ratio", ratio},
                        {"lambda", damping_},
                        {"cg_steps", static_cast<double>(cg_steps)},
                        {"actred", actual},
                        {"prered", predicted}}};
  }

  void add_to_checkpoint() {
    run_.checkpoint_loss_scale(loss_scale_);
    run_.carry_over("newton_damping", damping_);
    run_.checkpoint_as("gradient", gradient_);
    if (!sample_.empty()) run_.checkpoint_as("sample", sample_);
    run_.checkpoint_as("loss", loss_);
    run_.checkpoint_as("damping", damping_);
    run_.checkpoint_as("gradient_rows", gradient_rows_);
    run_.checkpoint_as("took_whole_step", took_whole_step_);
    curvature_sampler_.add_to_checkpoint(run_, "curvature");
    gradient_sampler_.add_to_checkpoint(run_, "gradient");
  }

  // The sample's size changes only by doubling, since an objective may keep work space for each size.
  void draw_gradient_rows() {
    if (!options_.gradient_rows) return;
    const double rows = static_cast<double>(objective_.rows());
    const double first = static_cast<double>(*options_.gradient_rows);
    const double doubled = first * std::exp2(std::floor(std::log2(gradient_rows_ / first)));
    sample_ = gradient_sampler_.draw(static_cast<Index>(std::min(doubled, rows)));
    gradient_rows_ = std::min(gradient_rows_ * options_.gradient_growth, 2 * std::max(rows, first));
  }

  double evaluate(const Matrix& weights, const Matrix& gradient) {
    const Evaluation parts =
        checked(sample_.empty() ? objective_.evaluate(weights) : objective_.evaluate_rows(weights, sample_), weights);
    sum_parts(parts.gradient, 0, weights, gradient);
    return total_of(parts.loss);
  }

  double loss_for_next_step() {
    if (has_gradient_) return loss_;
    draw_gradient_rows();
    return evaluate(weights_, gradient_);
  }

  // Sets product_ to (G + l2 + damping) vector / loss scale, and returns the inner product of that and the vector.
  double multiply(const Matrix& vector) {
    const Matrix parts = objective_.gauss_newton(vector);
    require_parts(parts, vector.cols(), vector, "the objective's Gauss-Newton product");
    sum_parts(parts, objective_.l2() + damping_, vector, product_);
    if (loss_scale_ != 1) add(product_, product_, product_, 1 / loss_scale_, 0);
    return dot(vector, product_);
  }

  // Finds step_ by conjugate gradients. Returns the number of Gauss-Newton products.
  Index solve(double gradient_norm) {
    const ProfilePhase phase("conjugate_gradients");
    add(gradient_, gradient_, residual_, -1 / loss_scale_, 0);
    fill(step_, 0);
    Index steps = 0;
    for (double last_size = HUGE_VAL; steps < options_.max_cg_steps && !run_.interruption();) {
      const double size = dot(residual_, residual_);
      if (steps > 0 && !(std::sqrt(size) > options_.cg_tolerance * gradient_norm)) break;
      add(residual_, steps == 0 ? residual_ : search_, search_, 1, size / last_size);
      last_size = size;
      const double curvature = multiply(search_);
      ++steps;
      if (!(curvature > 0)) break;
      add(step_, search_, step_, 1, size / curvature);
      add(residual_, product_, residual_, 1, -size / curvature);
    }
    return steps;
  }

  // Moves to the first of the lengths 1, 1/2, 1/4 ... that lowers the loss enough.
  std::optional<double> search_line(double slope) {
    const ProfilePhase phase("line_search");
    double length = 1;
    for (int halvings = 0; halvings <= most_halvings && slope < 0; ++halvings, length /= 2) {
      if (halvings > 0 && run_.interruption()) break;
      add(weights_, step_, trial_, 1, length);
      // A whole step usually follows a whole step, so taking its gradient at once saves a second forward pass.
      has_gradient_ = halvings == 0 && took_whole_step_ && sample_.empty();
      const double loss = has_gradient_ ? evaluate(trial_, product_)
                                        : total_of(sample_.empty() ? objective_.loss(trial_)
                                                                   : objective_.loss_of_rows(trial_, sample_));
      if (!(loss - loss_ <= options_.sufficient_decrease * length * slope)) continue;
      weights_.copy_from(trial_);
      if (has_gradient_) std::swap(gradient_, product_);
      took_whole_step_ = halvings == 0;
      loss_ = loss;
      return length;
    }
    return std::nullopt;
  }

  CurvedObjective& objective_;
  const NewtonOptions& options_;
  SolverRun& run_;
  const Matrix& weights_;
  Index curvature_rows_;
  double gradient_rows_;
  RowSampler curvature_sampler_, gradient_sampler_;
  Matrix sample_;  // The rows for the loss and the gradient, or empty for all rows.
  Matrix gradient_, trial_, step_, residual_, search_, product_;
  double loss_ = 0;
  double damping_;
  double loss_scale_ = 1;
  CurvatureForm form_ = CurvatureForm::automatic;
  bool took_whole_step_ = true, has_gradient_ = false;
};

}  // namespace

Summary minimize(CurvedObjective& objective, const Matrix& weights, const NewtonOptions& options,
                 const Stopping& stopping) {
  if (objective.rows() < 1) fail<ShapeError>("there are no rows to draw samples from");
  require_at_least(options.curvature_rows.value_or(1), 1, "the number of curvature rows");
  require_at_least(options.gradient_rows.value_or(1), 1, "the number of gradient rows");
  require_at_least(options.gradient_growth, 1, "the growth of the gradient's sample");
  if (!options.gradient_rows && options.gradient_growth != NewtonOptions().gradient_growth) {
    fail<OptionError>("the growth of the gradient's sample needs a number of gradient rows to start from");
  }
  require_at_least(options.damping, 0, "the damping");
  require_within(options.damping_drop, 0, 1, "the damping's drop");
  require_at_least(options.damping_boost, 1, "the damping's boost");
  require_within(options.cg_tolerance, 0, 1, "the tolerance of CG");
  require_at_least(options.max_cg_steps, 1, "the number of CG steps");
  require_within(options.sufficient_decrease, 0, 1, "the sufficient decrease");

  SolverRun run(objective, weights, stopping);
  Newton newton(objective, weights, options, run);
  Summary summary = run.run_on_host(newton.loss(), [&] { return newton.iterate(); }, options.gradient_rows.has_value());
  if (newton.form() != CurvatureForm::automatic) summary.curvature_form = newton.form();
  return summary;
}

}  // namespace tandem
