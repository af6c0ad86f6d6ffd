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
// Each pattern of signs is tried both ways, so a tie that rounding can break is broken by one of them.
constexpr int twins = 4;

double epsilon_of(const Matrix& like) {
  return like.device().tf32() ? 0x1p-11 : like.dtype() == Dtype::float32 ? 0x1p-23 : 0x1p-52;
}

Values signs(Index count, int twin, std::uint64_t stream, double size) {
  Random random(stream * twins + twin / 2);
  Values values(count);
  for (double& value : values) value = (random.bits() + twin) % 2 == 0 ? size : -size;
  return values;
}

Values weights_in(const Point& point) { return point.at("weights").to_vector<double>(); }

double largest(std::span<const double> values) {
  return std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
}

// A saturated unit's slope, and a probability near 1, are off by epsilon however small their own effect is. Moving the
// weights does not show that, so it is bounded: by the error at the outputs, the weights above and the inputs.
Values allowing_for_saturation(Values gradient, const Values& weights, const std::vector<Index>& ends, double error) {
  for (std::size_t layer = ends.size(); layer-- > 0;) {
    const Index begin = layer == 0 ? 0 : ends[layer - 1];
    for (double& value : std::span(gradient).subspan(begin, ends[layer] - begin)) value += error;
    error *= std::max(1.0, largest(std::span(weights).subspan(begin, ends[layer] - begin)));
  }
  return gradient;
}

// With every vector of the solver's moved by that share.
Point shaken(Point point, int twin, double share) {
  const Matrix weights = point.at("weights");
  std::uint64_t stream = 2;
  for (auto& [name, array] : point) {
    if (array.dtype() != weights.dtype() || array.cols() != weights.cols()) continue;
    Values values = array.to_vector<double>();
    std::ranges::transform(values, signs(array.size(), twin, stream++, share), values.begin(),
                           [](double value, double by) { return value + value * by; });
    array = Matrix(array.rows(), array.cols(), values).to(array.dtype());
  }
  return point;
}

// How far each of the first side's values may be from the second's.
class Tolerance {
 public:
  Tolerance(Values expected, double share) : expected_(std::move(expected)), room_(expected_.size()), share_(share) {}

  void allow(const Values& twin) {
    for (std::size_t i = 0; i < room_.size(); ++i) {
      const double gap = std::abs(twin[i] - expected_[i]);
      room_[i] = std::max(room_[i], std::isnan(gap) ? HUGE_VAL : margin * gap);
    }
  }

  // Adds the values' own rounding. Unless they are `apart`, one's error may be as large as any other's in its layer.
  void settle(const std::vector<Index>& ends, bool apart) {
    if (room_.empty()) return;
    const double underflow = share_ < 1e-10 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
    const double floor = underflow + share_ / roundings * largest(expected_);
    Index begin = 0;
    for (const Index end : ends) {
      const std::span room = std::span(room_).subspan(begin, end - begin);
      const double shared = apart ? 0 : largest(room);
      const double own = floor + share_ * largest(std::span(expected_).subspan(begin, end - begin));
      for (double& value : room) value = std::max(value, shared) + own;
      begin = end;
    }
  }

  void judge(const char* quantity, const Values& actual, const std::vector<Index>& ends,
             std::vector<Discrepancy>& found) const {
    Index i = 0;
    for (Index layer = 0; layer < std::ssize(ends) && !room_.empty(); ++layer) {
      std::optional<Discrepancy> worst;
      for (; i < ends[layer]; ++i) {
        const Discrepancy here{.difference = std::abs(actual[i] - expected_[i]), .tolerance = room_[i]};
        if (!worst || here.share() > worst->share()) worst = here;
      }
      if (worst) found.push_back({0, layer + 1, quantity, worst->difference, worst->tolerance});
    }
  }

  const Values& room() const { return room_; }

 private:
  Values expected_, room_;
  double share_;
};

}  // namespace

double Discrepancy::share() const {
  if (std::isnan(difference)) return HUGE_VAL;
  return difference == 0 || std::isinf(tolerance) ? 0 : difference / tolerance;
}

Values update_values_in(const Point& point, const Solver& solver) {
  if (solver.name().find("rprop") == std::string::npos || !point.contains("memory")) return {};
  return point.at("memory").row(0).to_vector<double>();
}

std::vector<Discrepancy> judge_iteration(const Stepper& first, const Stepper& second, const Point& from,
                                         const Point& own) {
  const double share = roundings * std::max(epsilon_of(first.like()), epsilon_of(second.like()));
  const std::vector<Index> ends = first.layer_ends();
  const Solver& solver = first.problem().solver;
  std::vector<Discrepancy> found;

  const Stepper::Slope slope = first.slope_at(from);
  Tolerance loss({slope.loss}, share);
  Tolerance gradient(slope.gradient, share);
  for (int twin = 0; twin < twins; ++twin) {
    const Stepper::Slope moved = first.slope_at(shaken(from, twin, share));
    loss.allow({moved.loss});
    gradient.allow(moved.gradient);
  }
  // At a close fit the weights hardly move the loss, but the outputs' own rounding still does.
  const Problem& problem = first.problem();
  const double at_outputs =
      share / roundings * (problem.loss == Loss::cross_entropy ? 1 : std::sqrt(std::abs(slope.loss)));
  loss.allow({slope.loss + at_outputs});
  gradient.allow(allowing_for_saturation(slope.gradient, weights_in(from), ends, at_outputs * problem.input_size));
  loss.settle({1}, false);
  gradient.settle(ends, false);
  const Stepper::Slope actual = second.slope_at(from);
  found.push_back({0, 0, "loss", std::abs(actual.loss - slope.loss), loss.room()[0]});
  gradient.judge("gradient", actual.gradient, ends, found);

  // A loss that is all rounding gives a solver nothing to go by.
  if (std::abs(slope.loss) <= loss.room()[0]) return found;

  // The twins' solvers also get losses and gradients that are wrong by as much as was just allowed.
  const Point next = first.advance(from).value_or(from);
  Tolerance steps(update_values_in(next, solver), share);
  Tolerance weights(weights_in(next), share);
  for (int twin = 0; twin < twins; ++twin) {
    Values errors = signs(ends.back(), twin, 0, 1);
    std::ranges::transform(errors, gradient.room(), errors.begin(), std::multiplies());
    const Errors added{twin % 2 == 0 ? loss.room()[0] : -loss.room()[0], first.place(errors),
                       first.place(signs(ends.back(), twin, 1, share)), twin % 2 == 0 ? share : -share};
    const Point moved = first.advance(shaken(from, twin, share), &added).value_or(from);
    steps.allow(update_values_in(moved, solver));
    weights.allow(weights_in(moved));
  }
  const Point adopted = second.adopt(from, own);
  const Point reached = second.advance(adopted).value_or(adopted);
  // These rules move each weight steadily with its own gradient, so the twins bound each one's error.
  const bool are_apart = next.contains("memory") && solver.name() != "quickprop";
  steps.settle(ends, are_apart);
  weights.settle(ends, are_apart);
  steps.judge("update values", update_values_in(reached, solver), ends, found);
  weights.judge("weights", weights_in(reached), ends, found);
  return found;
}

}  // namespace tandem
