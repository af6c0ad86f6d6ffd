#pragma once

// The size of a regression's errors for one target. All is in the units of the scaled target.

#include <span>

#include "model/error_bars/domain.h"

namespace tandem {

// What a row's errors may depend on. Column c of its point is the signal first_column_signal + c.
enum Signal : std::uint8_t { prediction_signal, distance_signal, radius_signal, first_column_signal };

inline double signal_value(Index signal, double prediction, const Location& location, std::span<const double> point) {
  return signal == prediction_signal ? prediction
         : signal == distance_signal ? location.distance
         : signal == radius_signal   ? location.radius
                                     : point[signal - first_column_signal];
}

// A row of points_of(), or nothing if there are no points.
inline std::span<const double> point_at(const Matrix& points, Index row) {
  return points.empty() ? std::span<double>() : points.values<double>().subspan(row * points.cols(), points.cols());
}

// 0 while the signal is below `from`, `rise` once it is above `to`, and a straight line between.
struct Ramp {
  Index signal;
  double from, to, rise;

  double operator()(double value) const { return rise * std::clamp((value - from) / (to - from), 0.0, 1.0); }
};

// ErrorBar::multiples[k] leaves out the share 2^(-k / levels_per_halving) of the rows.
constexpr Index levels_per_halving = 4, error_bar_levels = 41;

struct ErrorBar {
  // Among ordinary rows, the logarithm of the errors' standard deviation is this constant plus the ramps.
  double intercept = 0;
  std::vector<Ramp> ramps = {};
  double least_deviation = 0;   // That of rounding. It is above 0.
  double target_deviation = 0;  // That of a constant's errors.
  // Half the width of an interval, in deviations, at each level. They start at 0 and never fall.
  std::vector<double> multiples = {};
};

inline auto fields_of(ErrorBar& it) {
  return std::tie(it.intercept, it.ramps, it.least_deviation, it.target_deviation, it.multiples);
}

// The deviation of a row's error, if the row is among the ordinary ones. `point` is from points_of().
double deviation_within(const ErrorBar& bar, double prediction, const Location& location,
                        std::span<const double> point);
// The deviation of any row's error, from deviation_within().
double deviation_anywhere(const ErrorBar& bar, double within, const Domain& domain, const Location& location);

// Throws OptionError unless it is above 0 and below 1.
void require_coverage(double coverage);
// The prediction, give or take this many deviations, holds the share `coverage` of new rows' targets.
double multiple_for(const ErrorBar& bar, double coverage);

}  // namespace tandem
