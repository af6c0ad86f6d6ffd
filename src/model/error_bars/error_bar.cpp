#include "model/error_bars/error_bar.h"

#include <cmath>

#include "core/fail.h"

namespace tandem {

double deviation_within(const ErrorBar& bar, double prediction, const Location& location,
                        std::span<const double> point) {
  double sum = bar.intercept;
  for (const Ramp& ramp : bar.ramps) sum += ramp(signal_value(ramp.signal, prediction, location, point));
  return std::max(std::exp(sum), bar.least_deviation);
}

// The error of an interpolation grows as a power of the distance to its rows. The power is that which leaves nothing
// known at the horizon, however exact the model is within. From there on, the error is that of a wrong slope.
double deviation_anywhere(const ErrorBar& bar, double within, const Domain& domain, const Location& location) {
  const double beyond = remoteness(domain, location), end = horizon(domain);
  if (beyond <= 0) return within;
  const double ignorant = std::hypot(within, bar.target_deviation);
  if (beyond >= end) return ignorant * beyond / end;
  const double part = std::log1p(beyond / domain.usual_distance) / std::log1p(end / domain.usual_distance);
  return within * std::pow(ignorant / within, part);
}

void require_coverage(double coverage) {
  if (!(coverage > 0 && coverage < 1))
    fail<OptionError>("an interval's coverage must be above 0 and below 1, such as 0.9, not {}", coverage);
}

// Beyond the last level the multiples go on in a straight line, which is an exponential tail.
double multiple_for(const ErrorBar& bar, double coverage) {
  const double level = -levels_per_halving * std::log2(1 - coverage);
  const Index below = std::min(static_cast<Index>(level), error_bar_levels - 2);
  return std::lerp(bar.multiples[below], bar.multiples[below + 1], level - static_cast<double>(below));
}

}  // namespace tandem
