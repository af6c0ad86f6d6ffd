#include "model/train/surrogate/lengths.h"

#include <numeric>

#include "matrix/operations/symmetric.h"
#include "optim/numerics.h"

namespace tandem {
namespace {

// The logarithms of the scales, and last that of the noise above the least.
using LogParameters = std::vector<double>;

// A weak prior keeps the length of an idle input finite.
constexpr double usual_log_scale = -1.5, prior_curvature = 1.0 / 16;

Covariance covariance_at(const LogParameters& logs) {
  Covariance covariance{{logs.begin(), logs.end() - 1}, least_noise + std::exp(logs.back())};
  for (double& scale : covariance.scales) scale = std::exp(scale);
  return covariance;
}

// The likelihood at one point, with each target's amplitude at its best.
class Likelihood {
 public:
  Likelihood(const Samples& samples, const LogParameters& logs, bool needs_inverse)
      : samples_(samples),
        logs_(logs),
        rows_(samples.rows()),
        width_(samples.targets.cols()),
        points_(samples.inputs.clone()),
        system_(rows_ + width_ + (needs_inverse ? rows_ : 0), rows_, Dtype::float64) {
    const Covariance covariance = covariance_at(logs);
    scale_columns(points_, Matrix(1, points_.cols(), covariance.scales));
    fill(system_, 0);
    const std::span<double> entries = system_.values<double>();
    for_each_pair([&](Index i, Index j, const std::vector<double>& squares) {
      entries[i * rows_ + j] = std::exp(-std::reduce(squares.begin(), squares.end()) / 2);
    });
    for (Index i = 0; i < rows_; ++i) entries[i * rows_ + i] = 1 + covariance.noise / samples.weights[i];
    system_.copy_from(transpose(samples.targets), {.at = rows_});
    if (needs_inverse) {
      covariances_ = system_.slice(0, rows_).to_vector<double>();
      add_to_diagonal(inverse_root(), 1);
    }
    factor_cholesky(system_);

    for (Index i = 0; i < rows_; ++i) cost_ += std::log(entries[i * rows_ + i]);
    for (Index target = 0; target < width_; ++target) {
      const std::span<double> white = entries.subspan((rows_ + target) * rows_, rows_);
      amplitudes_.push_back(std::inner_product(white.begin(), white.end(), white.begin(), 1e-30) / count());
      cost_ += count() / 2 * std::log(amplitudes_.back()) / static_cast<double>(width_);
    }
    for (Index i = 0; i < points_.cols(); ++i) cost_ += prior_curvature / 2 * std::pow(logs[i] - usual_log_scale, 2);
  }

  double cost() const { return std::isfinite(cost_) ? cost_ : HUGE_VAL; }

  // The remaining methods need the inverse.

  Matrix left_out_outputs() const {
    const Matrix errors = transpose(weights()), squares = inverse_root().create();
    multiply_elements(inverse_root(), inverse_root(), squares);
    const Matrix factors = row_sums(squares);
    for (double& factor : factors.values<double>()) factor = 1 / factor;
    scale_rows(errors, factors);
    return samples_.targets - errors;
  }

  // The cost's curvature, with its gradient as a further row. The curvature is the average information (Gilmour,
  // Thompson and Cullis 1995), which costs little beside the gradient and reaches the optimum in about ten steps.
  Matrix newton_system() const {
    const Index inputs = points_.cols(), size = inputs + 1;
    const Matrix unit_weights = weights();
    for (Index target = 0; target < width_; ++target) {
      for (double& weight : unit_weights.row(target).values<double>()) weight /= std::sqrt(amplitudes_[target]);
    }
    // The gradient is half the trace of this matrix times the covariances' change.
    const Matrix excess = inverse_root().create();
    multiply(inverse_root(), inverse_root(), excess, {.transpose_b = true});
    multiply(unit_weights, unit_weights, excess,
             {.transpose_a = true, .alpha = -1 / static_cast<double>(width_), .beta = 1});

    // The first target stands for all in the curvature. `changes` has the covariances' change times its weights.
    const std::span<const double> first = unit_weights.values<double>(), excesses = excess.values<double>();
    std::vector<double> gradient(size), changes(rows_ * size);
    for_each_pair([&](Index i, Index j, const std::vector<double>& squares) {
      const double covariance = covariances_[i * rows_ + j], pull = excesses[i * rows_ + j];
      for (Index input = 0; input < inputs; ++input) {
        const double change = -covariance * squares[input];
        gradient[input] += pull * change;
        changes[i * size + input] += change * first[j];
        changes[j * size + input] += change * first[i];
      }
    });
    for (Index i = 0; i < rows_; ++i) {
      const double change = std::exp(logs_.back()) / samples_.weights[i];
      gradient[inputs] += excesses[i * rows_ + i] * change / 2;
      changes[i * size + inputs] = change * first[i];
    }
    const Matrix by_row(rows_, size, changes), white = by_row.create(), along = unit_weights.row(0) * by_row;
    multiply(inverse_root(), by_row, white, {.transpose_a = true});
    Matrix system(size + 1, size, Dtype::float64);
    multiply(white, white, system.slice(0, size), {.transpose_a = true, .alpha = 0.5});
    multiply(along, along, system.slice(0, size), {.transpose_a = true, .alpha = -0.5 / count(), .beta = 1});
    add_to_diagonal(system.slice(0, size), prior_curvature);
    for (Index i = 0; i < inputs; ++i) gradient[i] += prior_curvature * (logs_[i] - usual_log_scale);
    system.copy_from(Matrix(1, size, gradient), {.at = size});
    return system;
  }

 private:
  double count() const { return static_cast<double>(rows_); }
  // U, where U U' is the inverse of the covariances.
  Matrix inverse_root() const { return system_.slice(rows_ + width_, system_.rows()); }

  // The units' weights, with a row for each target.
  Matrix weights() const {
    Matrix weights = system_.slice(rows_, rows_ + width_).clone();
    for (Index target = 0; target < width_; ++target) back_substitute(system_, weights.row(target));
    return weights;
  }

  // Calls body(i, j, the squared scaled gap in each input) for j < i.
  template <class Body>
  void for_each_pair(const Body& body) const {
    const std::span<const double> points = points_.values<double>();
    const Index inputs = points_.cols();
    std::vector<double> squares(inputs);
    for (Index i = 0; i < rows_; ++i) {
      for (Index j = 0; j < i; ++j) {
        for (Index input = 0; input < inputs; ++input) {
          const double gap = points[i * inputs + input] - points[j * inputs + input];
          squares[input] = gap * gap;
        }
        body(i, j, squares);
      }
    }
  }

  const Samples& samples_;
  LogParameters logs_;
  Index rows_, width_;
  Matrix points_;
  Matrix system_;  // The covariances' Cholesky factor, then the whitened targets, then any inverse_root().
  std::vector<double> covariances_, amplitudes_;
  double cost_ = 0;
};

// More rows than a covariance was found on may need more noise to be factored.
LogParameters factorable_logs(const Samples& samples, const Covariance& covariance) {
  LogParameters logs = covariance.scales;
  logs.push_back(covariance.noise);
  for (double& value : logs) value = std::log(value);
  while (logs.back() < 0 && std::isinf(Likelihood(samples, logs, false).cost())) logs.back() += 2;
  return logs;
}

// A damped step of Newton's method. The curvature holds only nearby, so the step is bounded too.
LogParameters stepped(LogParameters logs, const Matrix& newton_system, double damping) {
  const Matrix system = newton_system.clone(), step = system.row(system.cols());
  // The noise matters by decades, where a length matters by tenths.
  const auto reach = [&](Index i) { return i + 1 < system.cols() ? 1.0 : 5.0; };
  for (Index i = 0; i < system.cols(); ++i)
    system.values<double>()[i * (system.cols() + 1)] += damping / std::pow(reach(i), 2);
  factor_cholesky(system);
  back_substitute(system, step);
  for (Index i = 0; i < system.cols(); ++i) logs[i] -= std::clamp(step.values<double>()[i], -reach(i), reach(i));
  logs.back() = std::clamp(logs.back(), std::log(least_noise) - 3, 3.0);
  return logs;
}

// On data that are simpler than the process expects, such as one wave, the average information is far too flat. This
// adds the curvature that the last step met beyond it, as a symmetric update of rank one.
void add_met_curvature(const Matrix& system, const Matrix& step, const Matrix& gradient_before) {
  const Matrix curvature = system.slice(0, system.cols());
  const Matrix missed = system.row(system.cols()) - gradient_before - step * curvature;
  if (const double along = dot(missed, step); along > 0.01 * norm_of(missed) * norm_of(step))
    multiply(missed, missed, curvature, {.transpose_a = true, .alpha = 1 / along, .beta = 1});
}

}  // namespace

Matrix left_out_outputs(const Samples& samples, const Covariance& covariance) {
  return Likelihood(samples, factorable_logs(samples, covariance), true).left_out_outputs();
}

LengthFit refine_lengths(const Samples& samples, const Covariance& start, const ShouldContinue& should_continue) {
  constexpr int most_steps = 40;
  constexpr double least_gain = 0.1, most_damping = 1e4;
  LogParameters logs = factorable_logs(samples, start);
  double damping = 0.1, gain = HUGE_VAL;
  Matrix before, gradient;
  for (int step = 0;; ++step) {
    const Likelihood here(samples, logs, true);
    const bool goes_on = step < most_steps && gain > least_gain && should_continue();
    const Matrix system = goes_on ? here.newton_system() : Matrix();
    if (goes_on && step > 0) add_met_curvature(system, Matrix(1, system.cols(), logs) - before, gradient);
    if (goes_on) std::tie(before, gradient) = std::pair(Matrix(1, system.cols(), logs), system.row(system.cols()));
    gain = 0;
    while (goes_on && !(gain > 0) && damping < most_damping) {
      const LogParameters trial = stepped(logs, system, damping);
      gain = here.cost() - Likelihood(samples, trial, false).cost();
      if (gain > 0) logs = trial;
      damping *= gain > 0 ? 0.2 : 10;
    }
    if (!(gain > 0)) return {covariance_at(logs), here.cost(), here.left_out_outputs()};
  }
}

LengthFit find_lengths(const Samples& samples, const ShouldContinue& should_continue) {
  const auto alike = [&](double scale, double noise) {
    return Covariance{std::vector(samples.inputs.cols(), scale), noise};
  };
  std::vector<Covariance> starts = {alike(0.25, 1e-3), alike(0.8, 1e-3)};
  // Ripples look like noise from those, so each input is also tried alone with far shorter lengths.
  std::pair<double, Covariance> shortest{HUGE_VAL, {}};
  const Index tried = samples.inputs.cols() <= 4 ? samples.inputs.cols() : 0;
  for (Index input = 0; input < tried; ++input) {
    for (Index scale = 3; 3 * scale < samples.rows() && should_continue(); scale *= 3) {
      LogParameters logs(samples.inputs.cols() + 1, std::log(0.25));
      logs[input] = std::log(scale);
      logs.back() = std::log(1e-2);
      const double cost = Likelihood(samples, logs, false).cost();
      if (cost < shortest.first) shortest = {cost, covariance_at(logs)};
    }
  }
  if (std::isfinite(shortest.first)) starts.push_back(shortest.second);
  std::vector<LengthFit> fits(starts.size());
  parallel_for(std::ssize(starts), [&](Index i) { fits[i] = refine_lengths(samples, starts[i], should_continue); });
  return *std::ranges::min_element(fits, {}, &LengthFit::cost);
}

}  // namespace tandem
