// Normalised conformal prediction (Papadopoulos, Gammerman and Vovk 2008): a model of the errors' size, and the quantiles
// of the errors over those sizes.

#include "model/error_bars/fit_error_bars.h"

#include <cmath>
#include <numeric>
#include <ranges>

#include "core/random.h"
#include "core/threads.h"
#include "model/error_bars/boosting.h"

namespace tandem {
namespace {

// Errors over their sizes, each with its row's weight.
using ErrorRatios = std::vector<std::pair<double, double>>;

// The share of new rows whose ratio will be above each of the sorted ones. With equal weights, the j-th greatest of n has
// j / (n + 1). A weighted row stands at the middle of its weight, among as many rows as the weights are worth (Kish).
std::vector<double> tail_shares(const ErrorRatios& sorted) {
  double total = 0, squares = 0;
  for (const auto& [ratio, weight] : sorted) {
    total += weight;
    squares += weight * weight;
  }
  const double rows = total * total / squares;
  std::vector<double> shares(sorted.size());
  double above = 0;
  for (std::size_t i = sorted.size(); i-- > 0; above += sorted[i].second)
    shares[i] = ((above + sorted[i].second / 2) / total * rows + 0.5) / (rows + 1);
  return shares;
}

std::vector<double> quantiles_at_levels(ErrorRatios ratios) {
  std::ranges::sort(ratios);
  const std::vector<double> shares = tail_shares(ratios);
  const Index count = std::ssize(ratios);
  // Beyond the greatest ratio the tail is exponential, with the mean excess of the greatest few as its scale.
  const Index few = std::clamp<Index>(count / 20, 4, 20);
  double scale = 0;
  for (Index i = count - few; i < count; ++i) scale += (ratios[i].first - ratios[count - few - 1].first) / few;
  scale = std::max(scale, ratios.back().first / 20);

  std::vector<double> quantiles(error_bar_levels);
  for (Index level = 1; level < error_bar_levels; ++level) {
    const double share = std::exp2(-static_cast<double>(level) / levels_per_halving);
    const Index next = std::ranges::lower_bound(shares, share, std::greater()) - shares.begin();
    if (next == count) {
      quantiles[level] = ratios.back().first + scale * std::log(shares.back() / share);
    } else {
      const double ratio_before = next > 0 ? ratios[next - 1].first : 0, share_before = next > 0 ? shares[next - 1] : 1;
      quantiles[level] =
          std::lerp(ratio_before, ratios[next].first, (share_before - share) / (share_before - shares[next]));
    }
  }
  return quantiles;
}

class ErrorBarFitter {
 public:
  ErrorBarFitter(const HeldPredictions& held, const HeldSignals& signals)
      : held_(held), signals_(signals), order_(Random(0).permutation(held.targets.rows())) {
    // The work is bounded by the rows that are boosted on, and in the end by leaving the columns out.
    const Index outputs = held.targets.cols();
    std::vector<Index> offered = signals.offered;
    if (std::ssize(offered) * outputs > (1 << 14))
      std::erase_if(offered, [](Index signal) { return signal >= first_column_signal; });
    const Index affordable = (1 << 18) / ((std::ssize(offered) + 48) * outputs);
    boosted_ = std::min(std::ssize(order_), std::clamp<Index>(affordable, 256, 4096));
    weights_ = in_order(std::ssize(order_), [&](Index row) { return held.weights.empty() ? 1 : held.weights[row]; });
    const double mean = std::accumulate(weights_.begin(), weights_.begin() + boosted_, 0.0) / boosted_;
    for (double& weight : weights_) weight /= mean;

    ranked_.resize(offered.size());
    parallel_for(std::ssize(offered), [&](Index i) {
      const auto value = [&](Index row) { return signal_value(offered[i], 0, location(row), point(row)); };
      ranked_[i] = rank_signal(offered[i], in_order(boosted_, value));
    });
  }

  // `offset` is the target's, in its divisors.
  ErrorBar fit(Index output, double offset) const {
    const std::vector<double> targets = column(held_.targets, output), predictions = column(held_.predictions, output);
    const double deviation = deviation_of(targets), magnitude = std::abs(offset) + std::abs(targets[0]) + deviation;
    const double rounding = 0x1p-50 * (magnitude > 0x1p-900 ? magnitude : 1);
    ErrorBar bar{.least_deviation = rounding, .target_deviation = deviation};
    std::vector<double> errors(targets.size());
    for (std::size_t i = 0; i < errors.size(); ++i)
      errors[i] = std::max(std::abs(targets[i] - predictions[i]), rounding);

    const std::vector<RankedSignal> own = rank_signal(prediction_signal, std::span(predictions).first(boosted_));
    std::vector<const RankedSignal*> signals;
    signals.reserve(own.size() + 2 * ranked_.size());
    for (const RankedSignal& signal : own) signals.push_back(&signal);
    for (const RankedSignal& signal : ranked_ | std::views::join) signals.push_back(&signal);
    const BoostedSizes sizes =
        boost_sizes(signals, std::span(errors).first(boosted_), std::span(weights_).first(boosted_));
    bar.intercept = sizes.intercept;
    bar.ramps = sizes.ramps;

    ErrorRatios ratios;
    double squares = 0, total = 0;
    for (Index i = 0; i < std::ssize(errors); ++i) {
      const double size = i < boosted_ ? std::exp(sizes.cross_fitted[i])
                                       : deviation_within(bar, predictions[i], location(order_[i]), point(order_[i]));
      const auto [ratio, weight] = ratios.emplace_back(errors[i] / size, weights_[i]);
      squares += weight * ratio * ratio;
      total += weight;
    }
    // A size becomes a standard deviation once the ratios' mean square is 1.
    const double unit = std::sqrt(squares / total);
    bar.intercept += std::log(unit);
    bar.multiples = quantiles_at_levels(std::move(ratios));
    for (double& multiple : bar.multiples) multiple /= unit;
    return bar;
  }

 private:
  // value(row) for the first `count` rows in their random order.
  template <class Value>
  std::vector<double> in_order(Index count, const Value& value) const {
    std::vector<double> values(count);
    std::ranges::transform(std::span(order_).first(count), values.begin(), value);
    return values;
  }

  std::vector<double> column(const Matrix& matrix, Index col) const {
    const std::span<const double> all = matrix.values<double>();
    return in_order(matrix.rows(), [&](Index row) { return all[row * matrix.cols() + col]; });
  }

  Location location(Index row) const { return signals_.locations.empty() ? Location() : signals_.locations[row]; }
  std::span<const double> point(Index row) const { return point_at(signals_.points, row); }

  // The unit keeps the squares finite.
  double deviation_of(const std::vector<double>& values) const {
    const double unit = std::ranges::max(values) - std::ranges::min(values);
    if (unit == 0) return 0;
    const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
    double mean = 0, squares = 0;
    for (std::size_t i = 0; i < values.size(); ++i) mean += weights_[i] / total * values[i];
    for (std::size_t i = 0; i < values.size(); ++i) squares += weights_[i] * std::pow((values[i] - mean) / unit, 2);
    return unit * std::sqrt(squares / total);
  }

  const HeldPredictions& held_;
  const HeldSignals& signals_;
  std::vector<Index> order_;
  Index boosted_ = 0;                              // The first rows in that order fit the ramps.
  std::vector<double> weights_;                    // In that order.
  std::vector<std::vector<RankedSignal>> ranked_;  // The signals that all targets share.
};

}  // namespace

HeldSignals signals_in(const FittedDomain& fitted, const Matrix& inputs) {
  const Domain& domain = fitted.domain;
  HeldSignals signals{.offered = {radius_signal}, .points = points_of(domain, inputs)};
  signals.locations = locate_training_rows(domain, signals.points);
  if (!fitted.has_many_repeats) signals.offered.push_back(distance_signal);
  for (Index col = 0; col < domain.cols(); ++col) {
    if (std::ranges::count(domain.code_columns, col) == 0) signals.offered.push_back(first_column_signal + col);
  }
  return signals;
}

std::vector<ErrorBar> fit_error_bars(const HeldPredictions& held, const HeldSignals& signals,
                                     const Scaling& target_scaling) {
  const ErrorBarFitter fitter(held, signals);
  std::vector<ErrorBar> bars(held.targets.cols());
  parallel_for(std::ssize(bars), [&](Index output) {
    bars[output] = fitter.fit(output, target_scaling.offsets[output] / target_scaling.divisors[output]);
  });
  return bars;
}

}  // namespace tandem
