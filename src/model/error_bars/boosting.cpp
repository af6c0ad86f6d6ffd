#include "model/error_bars/boosting.h"

#include <array>
#include <cmath>
#include <map>
#include <numeric>

namespace tandem {
namespace {

constexpr Index most_cells = 16, boosting_folds = 5;
constexpr Index most_boosting_steps = 200, boosting_patience = 12;
constexpr Index most_live_signals = 16;  // Those that look best at the first step.
constexpr double boosting_rate = 0.3;
constexpr double ridge_rows = 2;  // Keeps a ramp from following a few rows.
// The loss is Laplace's, until an error is this many times its expected size. A wilder one pulls no harder.
constexpr double wild_ratio = 5;

double size_loss(double ratio, double log_size) {
  return log_size + (ratio <= wild_ratio ? ratio : wild_ratio * (1 + std::log(ratio / wild_ratio)));
}

// Sums of a value of each row, times the powers 0 to 2 of the row's place, over the cells below each knot.
class CellSums {
 public:
  template <int powers>
  static CellSums of(const RankedSignal& signal, std::span<const double> values) {
    CellSums sums;
    for (std::size_t row = 0; const double place : signal.places) {
      std::array<double, 3>& cell = sums.below_[static_cast<std::size_t>(place) + 1];
      const double value = values[row++];
      cell[0] += value;
      cell[1] += value * place;
      if constexpr (powers > 2) cell[2] += value * place * place;
    }
    for (Index cell = 1; cell <= most_cells; ++cell) {
      for (int power = 0; power < powers; ++power) sums.below_[cell][power] += sums.below_[cell - 1][power];
    }
    return sums;
  }

  double total() const { return below_[most_cells][0]; }
  // The sum of the values times a ramp that rises by 1 between two knots, and times its square.
  double times_ramp(Index from, Index to) const {
    return (within(from, to, 1) - from * within(from, to, 0)) / (to - from) + within(to, most_cells, 0);
  }
  double times_squared_ramp(Index from, Index to) const {
    const double squares = within(from, to, 2) - 2 * from * within(from, to, 1) + from * from * within(from, to, 0);
    return squares / ((to - from) * (to - from)) + within(to, most_cells, 0);
  }

 private:
  double within(Index from, Index to, int power) const { return below_[to][power] - below_[from][power]; }

  std::array<std::array<double, 3>, most_cells + 1> below_ = {};
};

struct BoostingStep {
  const RankedSignal* signal = nullptr;
  Index from = 0, to = 1;  // Knots.
  double rise = 0, shift = 0;
  double gain = 0;
};

// The ramps that one signal offers, with their means and their sums of squares about those over the rows.
class RampChoices {
 public:
  RampChoices(const RankedSignal& signal, std::span<const double> weights) : signal_(&signal) {
    const CellSums sums = CellSums::of<3>(signal, weights);
    for (Index doubled = 1; doubled < 2 * signal.cells(); doubled *= 2) {
      const Index width = std::min(doubled, signal.cells());
      for (Index from = 0, to = width; to <= signal.cells(); ++from, ++to) {
        const double mean = sums.times_ramp(from, to) / sums.total();
        choices_.push_back({from, to, mean, sums.times_squared_ramp(from, to) - mean * mean * sums.total()});
      }
    }
  }

  // The ramp that fits the weighted pulls best, by least squares.
  BoostingStep best(std::span<const double> pulls) const {
    const CellSums sums = CellSums::of<2>(*signal_, pulls);
    BoostingStep step{signal_};
    for (const auto& [from, to, mean, squares] : choices_) {
      const double product = sums.times_ramp(from, to) - mean * sums.total();
      const double rise = product / (squares + ridge_rows);
      if (rise * product > step.gain)
        step = {signal_, from, to, boosting_rate * rise, -boosting_rate * rise * mean, rise * product};
    }
    return step;
  }

 private:
  struct Choice {
    Index from, to;
    double mean, squares;
  };

  const RankedSignal* signal_;
  std::vector<Choice> choices_;
};

// Boosts on the rows outside one fold.
class FoldBooster {
 public:
  FoldBooster(Index fold, std::span<const RankedSignal* const> signals, std::span<const double> errors,
              std::span<const double> weights, double start)
      : fold_(fold),
        errors_(errors),
        weights_(weights),
        kept_weights_(weights.begin(), weights.end()),
        log_sizes_(errors.size(), start),
        pulls_(errors.size()) {
    for (Index row = fold; row < std::ssize(errors); row += boosting_folds) kept_weights_[row] = 0;
    total_weight_ = std::accumulate(kept_weights_.begin(), kept_weights_.end(), 0.0);
    measure();
    std::multimap<double, RampChoices, std::greater<>> by_gain;
    for (const RankedSignal* signal : signals) {
      RampChoices choices(*signal, kept_weights_);
      const double gain = choices.best(pulls_).gain;
      by_gain.emplace(gain, std::move(choices));
      if (std::ssize(by_gain) > most_live_signals) by_gain.erase(std::prev(by_gain.end()));
    }
    for (auto& [gain, choices] : by_gain) live_.push_back(std::move(choices));
  }

  double held_loss() const { return held_loss_; }
  const std::vector<BoostingStep>& steps() const { return steps_; }

  void step() {
    BoostingStep best = live_.front().best(pulls_);
    for (const RampChoices& choices : std::span(live_).subspan(1)) {
      if (const BoostingStep own = choices.best(pulls_); own.gain > best.gain) best = own;
    }
    best.shift += boosting_rate * std::accumulate(pulls_.begin(), pulls_.end(), 0.0) / total_weight_;
    const auto from = static_cast<double>(best.from), slope = 1 / static_cast<double>(best.to - best.from);
    for (std::size_t row = 0; const double place : best.signal->places)
      log_sizes_[row++] += best.shift + best.rise * std::clamp((place - from) * slope, 0.0, 1.0);
    steps_.push_back(best);
    measure();
  }

  void copy_held_sizes(std::vector<double>& all) const {
    for (Index row = fold_; row < std::ssize(all); row += boosting_folds) all[row] = log_sizes_[row];
  }

 private:
  void measure() {
    held_loss_ = 0;
    for (Index row = 0; row < std::ssize(errors_); ++row) {
      const double ratio = errors_[row] * std::exp(-log_sizes_[row]);
      pulls_[row] = kept_weights_[row] * (std::min(ratio, wild_ratio) - 1);
      if (row % boosting_folds == fold_) held_loss_ += weights_[row] * size_loss(ratio, log_sizes_[row]);
    }
  }

  Index fold_;
  std::span<const double> errors_, weights_;
  std::vector<double> kept_weights_;  // 0 in the fold.
  double total_weight_ = 0;
  std::vector<double> log_sizes_;
  std::vector<double> pulls_;  // Minus the loss's derivative by each row's log size.
  double held_loss_ = 0;
  std::vector<RampChoices> live_;
  std::vector<BoostingStep> steps_;
};

// The logarithm of the one size that has the least loss: the mean error, with the wild ones cut down.
double constant_log_size(std::span<const double> errors, std::span<const double> weights) {
  double size = HUGE_VAL;
  for (int round = 0; round < 30; ++round) {
    double sum = 0;
    for (std::size_t row = 0; row < errors.size(); ++row)
      sum += weights[row] * std::min(errors[row], wild_ratio * size);
    size = sum / static_cast<double>(errors.size());
  }
  return std::log(size);
}

// The mean of the folds' first `steps` steps, with a ramp for each cell in which it rises or falls.
void add_mean_steps(const std::vector<FoldBooster>& folds, Index steps, BoostedSizes& sizes) {
  std::map<std::pair<Index, Index>, Ramp> ramps;
  for (const FoldBooster& fold : folds) {
    for (const auto& [signal, from, to, rise, shift, gain] : std::span(fold.steps()).first(steps)) {
      sizes.intercept += shift / boosting_folds;
      for (Index cell = from; cell < to && rise != 0; ++cell) {
        const Ramp level{signal->signal, signal->knots[cell], signal->knots[cell + 1], 0};
        ramps.try_emplace({signal->signal, cell}, level).first->second.rise += rise / (boosting_folds * (to - from));
      }
    }
  }
  for (const auto& [key, ramp] : ramps) sizes.ramps.push_back(ramp);
}

}  // namespace

RankedSignal::RankedSignal(Index number, std::span<const double> values) : signal(number), places(values.size()) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const Index last = std::ssize(sorted) - 1, count = std::clamp<Index>(last / 12, 1, most_cells);
  for (Index knot = 0; knot <= count; ++knot) knots.push_back(sorted[last * knot / count]);
  knots.erase(std::ranges::unique(knots).begin(), knots.end());
  if (cells() == 0) return;
  const float top = std::nextafter(static_cast<float>(cells()), 0.0F);
  for (std::size_t row = 0; const double value : values) {
    const auto above = std::upper_bound(knots.begin(), knots.end() - 1, value);
    const double part = (value - above[-1]) / (*above - above[-1]);
    places[row++] = std::min(static_cast<float>(static_cast<double>(above - 1 - knots.begin()) + part), top);
  }
}

BoostedSizes boost_sizes(std::span<const RankedSignal* const> signals, std::span<const double> errors,
                         std::span<const double> weights) {
  BoostedSizes sizes{.intercept = constant_log_size(errors, weights)};
  sizes.cross_fitted.assign(errors.size(), sizes.intercept);
  std::vector<FoldBooster> folds;
  folds.reserve(boosting_folds);
  for (Index fold = 0; fold < boosting_folds; ++fold)
    folds.emplace_back(fold, signals, errors, weights, sizes.intercept);
  const auto held_loss = [&] {
    return std::accumulate(folds.begin(), folds.end(), 0.0,
                           [](double sum, const FoldBooster& fold) { return sum + fold.held_loss(); });
  };
  // A step must pay for its ramps, and the first must beat what chance gains.
  const double cost = 2e-4 * static_cast<double>(errors.size()), chance = 1;
  double least = held_loss() - chance;
  Index best = 0;
  for (Index steps = 1; steps <= std::min(most_boosting_steps, best + boosting_patience); ++steps) {
    for (FoldBooster& fold : folds) fold.step();
    const double loss = held_loss() + cost * static_cast<double>(steps);
    if (!(loss < least)) continue;
    std::tie(least, best) = std::tie(loss, steps);
    for (const FoldBooster& fold : folds) fold.copy_held_sizes(sizes.cross_fitted);
  }
  add_mean_steps(folds, best, sizes);
  return sizes;
}

}  // namespace tandem
