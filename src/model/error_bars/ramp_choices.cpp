#include "model/error_bars/ramp_choices.h"

#include <array>
#include <cmath>
#include <utility>

namespace tandem {
namespace {

constexpr Index most_trend_cells = 16, rows_in_trend_cell = 12, most_cells = 64;
constexpr double ridge_rows = 1;  // Keeps a ramp from following a row or two.

// Sums of a value of each row, times the powers of the row's place from 0 up, over the cells below each knot.
template <std::size_t powers>
class CellSums {
 public:
  CellSums(const RankedSignal& signal, std::span<const double> values) : cells_(signal.cells()) {
    for (std::size_t row = 0; const double place : signal.places) {
      double term = values[row++];
      for (double& sum : below_[static_cast<int>(place) + 1]) sum += std::exchange(term, term * place);
    }
    for (Index cell = 1; cell <= cells_; ++cell) {
      for (std::size_t power = 0; power < powers; ++power) below_[cell][power] += below_[cell - 1][power];
    }
  }

  double total() const { return below_[cells_][0]; }
  // The sum of the values times a ramp that rises by 1 between two knots, and times its square.
  double times_ramp(Index from, Index to) const {
    return (within(from, to, 1) - from * within(from, to, 0)) / (to - from) + within(to, cells_, 0);
  }
  double times_squared_ramp(Index from, Index to) const {
    const double squares = within(from, to, 2) - 2 * from * within(from, to, 1) + from * from * within(from, to, 0);
    return squares / ((to - from) * (to - from)) + within(to, cells_, 0);
  }

 private:
  double within(Index from, Index to, int power) const { return below_[to][power] - below_[from][power]; }

  Index cells_;
  std::array<std::array<double, powers>, most_cells + 1> below_ = {};
};

void place_rows(RankedSignal& ranked, std::span<const double> values) {
  const std::vector<double>& knots = ranked.knots;
  const float top = std::nextafter(static_cast<float>(ranked.cells()), 0.0F);
  ranked.places.reserve(values.size());
  for (const double value : values) {
    const auto below = std::upper_bound(knots.begin(), knots.end() - 1, value) - 1;
    const double place = static_cast<double>(below - knots.begin()) + (value - below[0]) / (below[1] - below[0]);
    ranked.places.push_back(std::min(static_cast<float>(place), top));
  }
}

}  // namespace

std::vector<RankedSignal> rank_signal(Index signal, std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  if (sorted.front() == sorted.back()) return {};
  const Index last = std::ssize(sorted) - 1;
  std::vector<RankedSignal> kinds = {{signal, RampKind::trend}, {signal, RampKind::jump}};
  for (RankedSignal& ranked : kinds) {
    const Index count = ranked.kind == RampKind::jump
                            ? std::min(last, most_cells)
                            : std::clamp<Index>(last / rows_in_trend_cell, 1, most_trend_cells);
    for (Index knot = 0; knot <= count; ++knot) ranked.knots.push_back(sorted[last * knot / count]);
    ranked.knots.erase(std::ranges::unique(ranked.knots).begin(), ranked.knots.end());
    place_rows(ranked, values);
  }
  return kinds;
}

RampChoices::RampChoices(const RankedSignal& signal, std::span<const double> weights) : signal_(&signal) {
  const CellSums<3> sums(signal, weights);
  total_weight_ = sums.total();
  const Index widest = signal.kind == RampKind::jump ? 1 : signal.cells();
  for (Index doubled = 1; doubled < 2 * widest; doubled *= 2) {
    for (Index from = 0, to = std::min(doubled, widest); to <= signal.cells(); ++from, ++to) {
      const double weight = sums.times_ramp(from, to);
      choices_.push_back({from, to, weight, sums.times_squared_ramp(from, to) - weight * weight / total_weight_});
    }
  }
}

// A trend takes a step of Fisher's scoring. Each side of a jump takes its mean ratio, which is the exact optimum.
BoostingStep RampChoices::best(std::span<const double> ratios) const {
  const CellSums<2> sums(*signal_, ratios);
  const double mean = sums.total() / total_weight_;
  BoostingStep best{signal_};
  for (const auto& [from, to, weight, squares] : choices_) {
    const double surplus = sums.times_ramp(from, to) / mean - weight;
    BoostingStep step{signal_, from, to};
    if (signal_->kind == RampKind::trend) {
      step.rise = surplus / (squares + ridge_rows);
      step.shift = -step.rise * weight / total_weight_;
      step.gain = step.rise * surplus / 2;
    } else {
      const double above = weight + ridge_rows, below = total_weight_ - weight + ridge_rows;
      step.shift = std::log(1 - surplus / below);
      step.rise = std::log(1 + surplus / above) - step.shift;
      step.gain = -below * step.shift - above * (step.shift + step.rise);
    }
    if (step.gain > best.gain) best = step;
  }
  best.shift += std::log(mean);
  return best;
}

}  // namespace tandem
