// A correct device gives the exact result for numbers that are a few roundings off. So the tolerance is what moving
// them by many roundings does on the first device, which allows for cancellation, for ill-conditioning, and for signs,
// kinks and line searches that could go either way.

#include "report/compare/tolerance.h"

#include <cmath>
#include <limits>

#include "core/random.h"

namespace tandem {
namespace {

using Values = std::vector<double>;

constexpr double roundings = 16;
constexpr double margin = 4;
// Each pattern of signs is tried both ways, so one of the trials breaks any tie that rounding can break.
constexpr int trials = 4;

double epsilon_of(const Matrix& like) {
  return like.device().tf32() ? 0x1p-11 : like.dtype() == Dtype::float32 ? 0x1p-23 : 0x1p-52;
}

Values signs(Index count, int trial, std::uint64_t stream, double size) {
  Random random(stream * trials + trial / 2);
  Values values(count);
  for (double& value : values) value = (random.bits() + trial) % 2 == 0 ? size : -size;
  return values;
}

Values weights_in(const SolverState& state) { return state.at("weights").to_vector<double>(); }

double largest(std::span<const double> values) {
  return std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
}

// A saturated unit's slope, and a probability near 1, are off by epsilon however small their own effect is. Moving the
// weights does not show such an error, so it is bounded by the error at the outputs, the weights above and the inputs.
Values allowing_for_saturation(Values gradient, const Values& weights, const std::vector<Index>& ends, double error) {
  for (std::size_t layer = ends.size(); layer-- > 0;) {
    const Index begin = layer == 0 ? 0 : ends[layer - 1];
    for (double& value : std::span(gradient).subspan(begin, ends[layer] - begin)) value += error;
    error *= std::max(1.0, largest(std::span(weights).subspan(begin, ends[layer] - begin)));
  }
  return gradient;
}

// The state with each value of the solver's vectors moved up or down by that share of itself.
SolverState perturbed_state(SolverState state, int trial, double share) {
  const Matrix weights = state.at("weights");
  std::uint64_t stream = 2;
  for (auto& [name, array] : state) {
    if (array.dtype() != weights.dtype() || array.cols() != weights.cols()) continue;
    Values values = array.to_vector<double>();
    std::ranges::transform(values, signs(array.size(), trial, stream++, share), values.begin(),
                           [](double value, double by) { return value + value * by; });
    array = Matrix(array.rows(), array.cols(), values).to(array.dtype());
  }
  return state;
}

// How far each of the first side's values may be from the second's.
class Tolerance {
 public:
  Tolerance(Values expected, double share)
      : expected_(std::move(expected)), allowances_(expected_.size()), share_(share) {}

  void allow(const Values& moved) {
    for (std::size_t i = 0; i < allowances_.size(); ++i) {
      const double gap = std::abs(moved[i] - expected_[i]);
      allowances_[i] = std::max(allowances_[i], std::isnan(gap) ? HUGE_VAL : margin * gap);
    }
  }

  // Adds the values' own rounding. Unless they are independent, each may err as much as any other in its layer.
  void add_rounding(const std::vector<Index>& ends, bool are_independent) {
    if (allowances_.empty()) return;
    const double underflow = share_ < 1e-10 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
    const double floor = underflow + share_ / roundings * largest(expected_);
    Index begin = 0;
    for (const Index end : ends) {
      const std::span layer = std::span(allowances_).subspan(begin, end - begin);
      const double shared = are_independent ? 0 : largest(layer);
      const double own = floor + share_ * largest(std::span(expected_).subspan(begin, end - begin));
      for (double& value : layer) value = std::max(value, shared) + own;
      begin = end;
    }
  }

  void check(const char* quantity, const Values& actual, const std::vector<Index>& ends,
             std::vector<Discrepancy>& found) const {
    Index i = 0;
    for (Index layer = 0; layer < std::ssize(ends) && !allowances_.empty(); ++layer) {
      std::optional<Discrepancy> worst;
      for (; i < ends[layer]; ++i) {
        const Discrepancy here{.difference = std::abs(actual[i] - expected_[i]), .tolerance = allowances_[i]};
        if (!worst || here.share() > worst->share()) worst = here;
      }
      if (worst) found.push_back({0, layer + 1, quantity, worst->difference, worst->tolerance});
    }
  }

  const Values& allowances() const { return allowances_; }

 private:
  Values expected_, allowances_;
  double share_;
};

}  // namespace

std::vector<Discrepancy> check_tolerance(const Stepper& first, const Stepper& second, const SolverState& from,
                                         const SolverState& own) {
  const double share = roundings * std::max(epsilon_of(first.parameters()), epsilon_of(second.parameters()));
  const std::vector<Index> ends = first.layer_ends();
  std::vector<Discrepancy> found;

  const Stepper::LossAndGradient expected = first.evaluate(from);
  Tolerance loss({expected.loss}, share);
  Tolerance gradient(expected.gradient, share);
  for (int trial = 0; trial < trials; ++trial) {
    const Stepper::LossAndGradient moved = first.evaluate(perturbed_state(from, trial, share));
    loss.allow({moved.loss});
    gradient.allow(moved.gradient);
  }
  // At a close fit the weights hardly move the loss, but the outputs' own rounding still does.
  const bool takes_logarithms = first.loss() == Loss::cross_entropy || first.loss() == Loss::poisson;
  const double at_outputs = share / roundings * (takes_logarithms ? 1 : std::sqrt(std::abs(expected.loss)));
  loss.allow({expected.loss + at_outputs});
  gradient.allow(allowing_for_saturation(expected.gradient, weights_in(from), ends, at_outputs * first.input_size()));
  loss.add_rounding({1}, false);
  gradient.add_rounding(ends, false);
  const Stepper::LossAndGradient actual = second.evaluate(from);
  found.push_back({0, 0, "loss", std::abs(actual.loss - expected.loss), loss.allowances()[0]});
  gradient.check("gradient", actual.gradient, ends, found);

  // A loss that is all rounding gives a solver nothing to go by.
  if (std::abs(expected.loss) <= loss.allowances()[0]) return found;

  // In the trials, the solver also gets losses and gradients that are wrong by as much as was just allowed.
  const SolverState next = first.advance(from).value_or(from);
  Tolerance steps(first.update_values(next), share);
  Tolerance weights(weights_in(next), share);
  for (int trial = 0; trial < trials; ++trial) {
    Values errors = signs(ends.back(), trial, 0, 1);
    std::ranges::transform(errors, gradient.allowances(), errors.begin(), std::multiplies());
    const Perturbation added{
        trial % 2 == 0 ? loss.allowances()[0] : -loss.allowances()[0], row_like(first.parameters(), errors),
        row_like(first.parameters(), signs(ends.back(), trial, 1, share)), trial % 2 == 0 ? share : -share};
    const SolverState moved = first.advance(perturbed_state(from, trial, share), &added).value_or(from);
    steps.allow(first.update_values(moved));
    weights.allow(weights_in(moved));
  }
  const SolverState start = second.converted(from, own);
  const SolverState reached = second.advance(start).value_or(start);
  // Elementwise rules, except Quickprop, move a weight smoothly with its own gradient, so the trials bound each error.
  const bool are_independent = next.contains("memory") && first.solver() != "quickprop";
  steps.add_rounding(ends, are_independent);
  weights.add_rounding(ends, are_independent);
  steps.check("update values", second.update_values(reached), ends, found);
  weights.check("weights", weights_in(reached), ends, found);
  return found;
}

}  // namespace tandem
