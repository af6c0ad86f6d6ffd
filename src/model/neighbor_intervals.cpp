// Error bars for the mean of the k nearest rows. Such a model holds all its rows, so each call calibrates by leaving out
// some of them in turn, and a fit costs nothing more.

#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/threads.h"
#include "model/error_bars/fit_error_bars.h"
#include "neighbors/estimates/reduce_lists.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/row_sample.h"
#include "tandem/neighbors/internal/estimates.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem {
namespace {

// A sample of an index's rows, with the nearest of its other rows.
struct LeftOutRows {
  std::vector<Index> rows;
  Neighbors found;
  Domain domain;  // It has only the limits of the distance.
};

LeftOutRows leave_out_rows(const NeighborIndex& index, Index k) {
  if (const Index least = std::max(k + 1, fewest_held_predictions); index.rows() < least) {
    fail<OptionError>(
        "this model has {} rows, and must have {} to judge new ones by leaving out its own; give it more rows",
        index.rows(), least);
  }
  constexpr Index most_rows = 2048, most_copies = 16;
  const std::vector<Index> rows = sample_of_rows(index.rows(), most_rows);
  const Index count = std::ssize(rows), wide = std::min(index.rows(), std::max(k, most_copies) + 1);
  const Neighbors all = neighbors_of_own_rows(index, rows, wide);
  const std::vector<Index> indices = all.indices.to_vector<Index>();
  const std::vector<double> distances = all.distances.to_vector<double>();

  LeftOutRows left{rows, {Matrix(count, k, Dtype::int64), Matrix(count, k, Dtype::float64)}, {}};
  std::vector<Location> ordinary(count);
  for (Index i = 0, kept = 0; i < count; ++i) {
    for (Index at = i * wide; at < (i + 1) * wide; ++at) {
      if (indices[at] == rows[i]) continue;
      // A row's copies would hide how far apart the rows lie.
      if (ordinary[i].distance == 0) ordinary[i].distance = distances[at];
      if (kept == (i + 1) * k) continue;
      left.found.indices.values<Index>()[kept] = indices[at];
      left.found.distances.values<double>()[kept++] = distances[at];
    }
  }
  set_distance_limits(left.domain, ordinary);
  return left;
}

// Rows' predictions and their signals. A point has, for each target, how far the neighbours' targets are from their mean.
struct NeighborSignals {
  Matrix predictions, points;
  std::vector<Location> locations;
};

NeighborSignals signals_of(const Neighbors& found, const Matrix& targets, const EstimateOptions& options) {
  const Index rows = found.indices.rows(), k = found.indices.cols(), width = targets.cols();
  NeighborSignals signals{Matrix(rows, width, Dtype::float64), Matrix(rows, width, Dtype::float64),
                          std::vector<Location>(rows)};
  WeightedLists(filled_places(found), options.weights == Weights::distance, options.weight_function)
      .find_means(targets, signals.predictions);
  const std::vector<double> distances = found.distances.to_vector<double>();
  const std::span<const Index> indices = found.indices.values<Index>();
  const std::span<double> all = targets.values<double>(), means = signals.predictions.values<double>();
  if (std::ranges::any_of(means, [](double mean) { return std::isnan(mean); }))
    fail<DataError>("error bars need a prediction for every row, but all the neighbours of one have the weight 0");
  for (Index at = 0; double& spread : signals.points.values<double>()) {
    spread = 0;
    for (const Index other : indices.subspan(at / width * k, k))
      spread += std::abs(all[other * width + at % width] - means[at]) / static_cast<double>(k);
    ++at;
  }
  for (Index row = 0; row < rows; ++row) signals.locations[row].distance = distances[row * k];
  return signals;
}

std::vector<ErrorBar> fit_neighbor_bars(const LeftOutRows& left, const Matrix& targets,
                                        const EstimateOptions& options) {
  const auto [predictions, points, locations] = signals_of(left.found, targets, options);
  const HeldPredictions held{.targets = predictions.create(), .predictions = predictions};
  gather_rows(targets, Matrix(1, std::ssize(left.rows), left.rows), held.targets);
  HeldSignals signals{std::vector<Index>(targets.cols()), locations, points};
  std::iota(signals.offered.begin(), signals.offered.end(), Index{first_column_signal});
  signals.offered.push_back(distance_signal);
  const Scaling none{Scale::none, std::vector<double>(targets.cols(), 0), std::vector<double>(targets.cols(), 1)};
  return fit_error_bars(held, signals, none);
}

// A metric has no unit of its own. The errors of neighbours grow as their distance does, which puts the horizon where
// they would reach the target's deviation.
double neighbor_deviation(const ErrorBar& bar, double within, const Domain& domain, double distance) {
  if (distance <= domain.usual_distance) return within;
  const double usual = within / std::hypot(within, bar.target_deviation);
  return deviation_anywhere(bar, within, {.usual_distance = usual}, {distance / domain.usual_distance * usual});
}

}  // namespace

Intervals neighbor_intervals(const NeighborIndex& index, const RowSource& queries, const Matrix& targets,
                             const EstimateOptions& options, double coverage) {
  require_coverage(coverage);
  if (options.radius || !options.k)
    fail<OptionError>("a model with a radius has no error bars, since a row may have no neighbour; give it k alone");
  const LeftOutRows left = leave_out_rows(index, *options.k);
  const std::vector<ErrorBar> bars = fit_neighbor_bars(left, targets, options);
  const Index width = targets.cols();
  const auto reals = [&] { return Matrix(queries.rows(), width, Dtype::float64); };
  Intervals all{neighbor_means(index, queries, targets, options), reals(), reals(), reals(),
                Matrix(queries.rows(), 1, Dtype::int64)};
  const auto take = [&](Index first, const Neighbors& found) {
    const NeighborSignals signals = signals_of(found, targets, options);
    parallel_blocks(found.indices.rows(), rows_per_task(64 * width), [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        const Location& location = signals.locations[row];
        all.outside.values<Index>()[first + row] = is_outside(left.domain, location) ? 1 : 0;
        for (Index at = (first + row) * width; const ErrorBar& bar : bars) {
          const double mean = all.values.values<double>()[at];
          const double within = deviation_within(bar, mean, location, point_at(signals.points, row));
          const double deviation = neighbor_deviation(bar, within, left.domain, location.distance);
          const double half = multiple_for(bar, coverage) * deviation;
          all.deviations.values<double>()[at] = deviation;
          all.low.values<double>()[at] = mean - half;
          all.high.values<double>()[at++] = mean + half;
        }
      }
    });
  };
  search_to_sink(index, queries, *options.k, {options.exclude_own_row, options.progress}, Device(), 24 * width, take);
  return all;
}

Matrix neighbor_outside(const NeighborIndex& index, const RowSource& queries, const SearchOptions& options) {
  const Domain domain = leave_out_rows(index, 1).domain;
  const std::vector<double> distances = index.search(queries, 1, options).distances.to_vector<double>();
  Matrix flags(queries.rows(), 1, Dtype::int64);
  std::ranges::transform(distances, flags.values<Index>().begin(),
                         [&](double distance) { return is_outside(domain, {distance}) ? 1 : 0; });
  return flags;
}

}  // namespace tandem
