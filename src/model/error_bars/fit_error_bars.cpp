// Normalised conformal prediction (Papadopoulos, Gammerman and Vovk 2008): a model of the errors' size, and the quantiles
// of the errors over those sizes.

#include "model/error_bars/fit_error_bars.h"

#include <cmath>
#include <numeric>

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
  ErrorBarFitter(const HeldPredictions& held, const FittedDomain* fitted)
      : held_(held), order_(Random(0).permutation(held.targets.rows())), locations_(order_.size()) {
    const Index outputs = held.targets.cols();
    // The work is bounded by the rows that are boosted on, and in the end by leaving the columns out.
    const Index cols = fitted != nullptr && fitted->domain.cols() * outputs <= (1 << 14) ? fitted->domain.cols() : 0;
    boosted_ = std::min(std::ssize(order_), std::clamp<Index>((1 << 18) / ((cols + 48) * outputs), 256, 4096));
    weights_ = in_order(std::ssize(order_), [&](Index row) { return held.weights.empty() ? 1 : held.weights[row]; });
    const double mean = std::accumulate(weights_.begin(), weights_.begin() + boosted_, 0.0) / boosted_;
    for (double& weight : weights_) weight /= mean;
    if (fitted == nullptr) return;

    points_ = points_of(fitted->domain, held.inputs);
    locations_ = locate_training_rows(fitted->domain, points_);
    if (!fitted->has_many_repeats) add_signal(distance_signal, [&](Index row) { return locations_[row].distance; });
    add_signal(radius_signal, [&](Index row) { return locations_[row].radius; });
    const std::span<const double> values = points_.values<double>();
    for (Index col = 0; col < cols; ++col) {
      if (std::ranges::count(fitted->domain.code_columns, col) == 0)
        add_signal(first_column_signal + col, [&](Index row) { return values[row * cols + col]; });
    }
  }

  // `rounding` is that of a target near its offset.
  ErrorBar fit(Index output, double rounding) const {
    const std::vector<double> targets = column(held_.targets, output), predictions = column(held_.predictions, output);
    ErrorBar bar{.least_deviation = rounding, .target_deviation = deviation_of(targets)};
    std::vector<double> errors(targets.size());
    for (std::size_t i = 0; i < errors.size(); ++i)
      errors[i] = std::max(std::abs(targets[i] - predictions[i]), rounding);

    const RankedSignal prediction(prediction_signal, std::span(predictions).first(boosted_));
    std::vector<const RankedSignal*> signals = {&prediction};
    for (const RankedSignal& signal : signals_) signals.push_back(&signal);
    const BoostedSizes sizes =
        boost_sizes(signals, std::span(errors).first(boosted_), std::span(weights_).first(boosted_));
    bar.intercept = sizes.intercept;
    bar.ramps = sizes.ramps;

    ErrorRatios ratios;
    double squares = 0, total = 0;
    for (Index i = 0; i < std::ssize(errors); ++i) {
      const double size = i < boosted_ ? std::exp(sizes.cross_fitted[i])
                                       : deviation_within(bar, predictions[i], locations_[order_[i]], point(order_[i]));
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

  std::span<const double> point(Index row) const {
    if (points_.empty()) return {};
    return points_.values<double>().subspan(row * points_.cols(), points_.cols());
  }

  template <class Value>
  void add_signal(Index signal, const Value& value) {
    RankedSignal ranked(signal, in_order(boosted_, value));
    if (ranked.cells() > 0) signals_.push_back(std::move(ranked));
  }

  double deviation_of(const std::vector<double>& values) const {
    const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
    const double mean = std::inner_product(values.begin(), values.end(), weights_.begin(), 0.0) / total;
    double squares = 0;
    for (std::size_t i = 0; i < values.size(); ++i) squares += weights_[i] * (values[i] - mean) * (values[i] - mean);
    return std::sqrt(squares / total);
  }

  const HeldPredictions& held_;
  std::vector<Index> order_;
  Index boosted_ = 0;            // The first rows in that order fit the ramps.
  std::vector<double> weights_;  // In that order.
  Matrix points_;
  std::vector<Location> locations_;
  std::vector<RankedSignal> signals_;  // Those that all targets share.
};

}  // namespace

std::vector<ErrorBar> fit_error_bars(const HeldPredictions& held, const Scaling& target_scaling,
                                     const FittedDomain* fitted) {
  const ErrorBarFitter fitter(held, fitted);
  std::vector<ErrorBar> bars(held.targets.cols());
  parallel_for(std::ssize(bars), [&](Index output) {
    const double offset = std::abs(target_scaling.offsets[output] / target_scaling.divisors[output]);
    bars[output] = fitter.fit(output, 0x1p-50 * (offset + 1));
  });
  return bars;
}

}  // namespace tandem
