#include "model/error_bars/boosting.h"

#include <cmath>
#include <map>
#include <numeric>

#include "core/threads.h"

namespace tandem {
namespace {

constexpr Index boosting_folds = 5, most_boosting_steps = 150, boosting_patience = 10;
// Only the signals that look best at the first step stay in the choice.
constexpr Index most_live_trends = 16, most_live_jumps = 4;
// A step is shortened by the part of its gain that chance could explain, but no further than to the least rate.
constexpr double chance_gain = 2, least_boosting_rate = 0.3;
// The loss is Laplace's, until an error is this many times its expected size. A wilder one pulls no harder.
constexpr double wild_ratio = 5;

double size_loss(double ratio, double log_size) {
  return log_size + (ratio <= wild_ratio ? ratio : wild_ratio * (1 + std::log(ratio / wild_ratio)));
}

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
        ratios_(errors.size()) {
    for (Index row = fold; row < std::ssize(errors); row += boosting_folds) kept_weights_[row] = 0;
    measure();
    take_best_signals(signals, RampKind::trend, most_live_trends);
    take_best_signals(signals, RampKind::jump, most_live_jumps);
  }

  double held_loss() const { return held_loss_; }
  const std::vector<BoostingStep>& steps() const { return steps_; }

  void step() {
    BoostingStep best = live_.front().best(ratios_);
    for (const RampChoices& choices : std::span(live_).subspan(1)) {
      if (const BoostingStep own = choices.best(ratios_); own.gain > best.gain) best = own;
    }
    const double rate = std::max(least_boosting_rate, 1 - chance_gain / std::max(best.gain, chance_gain));
    best.rise *= rate;
    best.shift *= rate;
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
  void take_best_signals(std::span<const RankedSignal* const> signals, RampKind kind, Index most) {
    std::multimap<double, RampChoices, std::greater<>> by_gain;
    for (const RankedSignal* signal : signals) {
      if (signal->kind != kind) continue;
      const RampChoices choices(*signal, kept_weights_);
      by_gain.emplace(choices.best(ratios_).gain, choices);
      if (std::ssize(by_gain) > most) by_gain.erase(std::prev(by_gain.end()));
    }
    for (auto& [gain, choices] : by_gain) live_.push_back(std::move(choices));
  }

  void measure() {
    held_loss_ = 0;
    for (Index row = 0; row < std::ssize(errors_); ++row) {
      const double ratio = errors_[row] * std::exp(-log_sizes_[row]);
      ratios_[row] = kept_weights_[row] * std::min(ratio, wild_ratio);
      if (row % boosting_folds == fold_) held_loss_ += weights_[row] * size_loss(ratio, log_sizes_[row]);
    }
  }

  Index fold_;
  std::span<const double> errors_, weights_;
  std::vector<double> kept_weights_;  // 0 in the fold.
  std::vector<double> log_sizes_;
  std::vector<double> ratios_;  // As RampChoices takes them.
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
  std::map<std::tuple<Index, RampKind, Index>, Ramp> ramps;
  for (const FoldBooster& fold : folds) {
    for (const auto& [signal, from, to, rise, shift, gain] : std::span(fold.steps()).first(steps)) {
      sizes.intercept += shift / boosting_folds;
      for (Index cell = from; cell < to && rise != 0; ++cell) {
        const Ramp level{signal->signal, signal->knots[cell], signal->knots[cell + 1], 0};
        ramps.try_emplace({signal->signal, signal->kind, cell}, level).first->second.rise +=
            rise / (boosting_folds * (to - from));
      }
    }
  }
  for (const auto& [key, ramp] : ramps) sizes.ramps.push_back(ramp);
}

}  // namespace

BoostedSizes boost_sizes(std::span<const RankedSignal* const> signals, std::span<const double> errors,
                         std::span<const double> weights) {
  BoostedSizes sizes{.intercept = constant_log_size(errors, weights)};
  sizes.cross_fitted.assign(errors.size(), sizes.intercept);
  if (signals.empty()) return sizes;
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
    parallel_blocks(boosting_folds, std::ssize(errors) < 1024 ? boosting_folds : 1, [&](Index begin, Index end) {
      for (Index fold = begin; fold < end; ++fold) folds[fold].step();
    });
    const double loss = held_loss() + cost * static_cast<double>(steps);
    if (!(loss < least)) continue;
    std::tie(least, best) = std::tie(loss, steps);
    for (const FoldBooster& fold : folds) fold.copy_held_sizes(sizes.cross_fitted);
  }
  add_mean_steps(folds, best, sizes);
  return sizes;
}

}  // namespace tandem
