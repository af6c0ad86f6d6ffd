#pragma once

#include <algorithm>
#include <cmath>

#include "tandem/cluster/cluster.h"
#include "tandem/model/scaling.h"

namespace tandem {

// Fits a scaling to all ranks' rows, with the same result for any number of threads. `weights` is empty, or has a
// positive weight for each row. Cancelling throws Interrupted. Scale::robust, which only a network's training fits, is an OptionError.
Scaling fit_scaling(const Table& data, Scale scale, const std::vector<double>& weights = {},
                    const ProgressCallback& progress = {}, const Cluster& cluster = {});
// Fits the scaling of a regression's targets, which every scale but none standardises.
Scaling fit_target_scaling(const Table& targets, const std::vector<double>& weights, Scale scale,
                           const Cluster& cluster);
// The same for the Poisson loss, whose targets must not become negative: every scale but none divides them by their mean.
Scaling fit_count_scaling(const Table& targets, const std::vector<double>& weights, Scale scale,
                          const Cluster& cluster);

// The divisor of a feature that always has this value.
double constant_divisor(double value);

// Whether each divisor says how far its column varies.
inline bool divides_by_spread(const Scaling& scaling) {
  return scaling.scale == Scale::standard || scaling.scale == Scale::robust;
}

// A floor of 0 stands for no logarithm at all.
inline double log_floor(const Scaling& scaling, Index col) {
  return scaling.log_floors.empty() ? 0 : scaling.log_floors[col];
}

inline bool has_logarithms(const Scaling& scaling) {
  return std::ranges::any_of(scaling.log_floors, [](double floor) { return floor > 0; });
}

inline double floored_log(double x, double floor) {
  return floor == 0 ? x : x < floor ? std::log(floor) + (x / floor - 1) : std::log(x);
}

// Whether float32 would round the values of one column, or of any, by over a thousandth of their spread, or overflow.
bool needs_float64(const Scaling& scaling, Index col);
bool needs_float64(const Scaling& scaling);

// Fills `out`, which is on the CPU, with the table's scaled rows from `begin` on.
void read_scaled(const Table& data, const Scaling& scaling, Index begin, const Matrix& out);

// The table's rows, scaled and converted to `dtype` as they are read.
std::unique_ptr<RowSource> scaled(const Table& data, const Scaling& scaling, Dtype dtype);

}  // namespace tandem
