#include "report/html/projection.h"

#include <fmt/core.h>

#include <map>
#include <numbers>
#include <numeric>

#include "core/random.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem {
namespace {

// Rows of numbers, one after another.
struct PointRows {
  std::vector<double> values;
  Index cols;

  Index rows() const { return std::ssize(values) / cols; }
  std::span<double> row(Index at) { return std::span(values).subspan(at * cols, cols); }
  std::span<const double> row(Index at) const { return std::span(values).subspan(at * cols, cols); }
};

double dot_product(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Divides by the greatest magnitude, so that no square overflows or vanishes, and returns it.
double bring_to_unit_size(std::span<double> values) {
  double greatest = 0;
  for (const double value : values) greatest = std::max(greatest, std::abs(value));
  for (double& value : values) value /= greatest > 0 ? greatest : 1;
  return greatest;
}

void normalize_length(std::span<double> vector) {
  if (bring_to_unit_size(vector) == 0) return;
  const double length = std::sqrt(dot_product(vector, vector));
  for (double& value : vector) value /= length;
}

void subtract_mean(std::span<double> values) {
  double mean = 0;
  for (const double value : values) mean += (value - values[0]) / static_cast<double>(values.size());
  mean += values[0];
  for (double& value : values) value -= mean;
}

// Centres the columns, and stretches them as the metric does. Codes of categories are no quantities, and become 0.
void shape_for_metric(PointRows& points, const IndexOptions& index) {
  const bool is_angular = index.metric == Metric::cosine || index.metric == Metric::correlation;
  for (Index row = 0; row < points.rows() && is_angular; ++row) {
    if (index.metric == Metric::correlation) subtract_mean(points.row(row));
    normalize_length(points.row(row));
  }
  std::vector<double> column(points.rows());
  for (Index col = 0; col < points.cols; ++col) {
    for (Index row = 0; row < points.rows(); ++row) column[row] = points.row(row)[col];
    subtract_mean(column);
    double factor = index.column_weights.empty() ? 1 : std::sqrt(index.column_weights[col]);
    if (std::ranges::count(index.code_columns, col) > 0) factor = 0;
    if (index.metric == Metric::seuclidean || index.metric == Metric::mahalanobis) {
      normalize_length(column);
      factor = std::sqrt(static_cast<double>(points.rows()));
    }
    for (Index row = 0; row < points.rows(); ++row) points.row(row)[col] = factor * column[row];
  }
}

// The direction in which centred points spread most, by power iteration. Its greatest entry is positive.
std::vector<double> widest_direction(const PointRows& points) {
  constexpr int most_iterations = 100;
  std::vector<double> direction(points.cols);
  std::ranges::generate(direction, [random = Random(0)]() mutable { return random.normal(); });
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    std::vector<double> next(points.cols);
    for (Index row = 0; row < points.rows(); ++row) {
      const std::span<const double> point = points.row(row);
      const double along = dot_product(point, direction);
      for (Index col = 0; col < points.cols; ++col) next[col] += along * point[col];
    }
    normalize_length(next);
    const bool has_settled = iteration > 0 && dot_product(next, direction) > 1 - 1e-10;
    direction = std::move(next);
    if (has_settled) break;
  }
  const double sign = std::ranges::max(direction, {}, [](double value) { return std::abs(value); }) < 0 ? -1 : 1;
  for (double& value : direction) value *= sign;
  return direction;
}

Projection on_principal_axes(PointRows points, const IndexOptions& index) {
  shape_for_metric(points, index);
  const double size = bring_to_unit_size(points.values);
  const double total = dot_product(points.values, points.values);
  Projection view{.dots = std::vector<Dot>(points.rows()), .aspect = 1};
  const auto take_axis = [&](double Dot::* coordinate, std::string_view ordinal) {
    const std::vector<double> direction = widest_direction(points);
    double squares = 0;
    for (Index row = 0; row < points.rows(); ++row) {
      const std::span<double> point = points.row(row);
      const double along = dot_product(point, direction);
      for (Index col = 0; col < points.cols; ++col) point[col] -= along * direction[col];
      view.dots[row].*coordinate = along * size;
      squares += along * along;
    }
    return fmt::format("{} principal axis ({:.0f}% of the variance)", ordinal, total > 0 ? 100 * squares / total : 0);
  };
  view.x_name = take_axis(&Dot::x, "first");
  view.y_name = take_axis(&Dot::y, "second");
  view.remark = "Clusters that overlap here may be far apart along the other axes.";
  return view;
}

// Puts the map's edge in the widest gap between the longitudes, so that a field around 0 or 180 degrees is in one piece.
void join_longitudes(std::vector<Dot>& dots) {
  const auto within_turn = [](double degrees) { return degrees - 360 * std::floor(degrees / 360); };
  std::vector<double> sorted(dots.size());
  std::ranges::transform(dots, sorted.begin(), within_turn, &Dot::x);
  std::ranges::sort(sorted);
  double start = sorted.front();
  double gap = sorted.front() + 360 - sorted.back();
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i] - sorted[i - 1] > gap) std::tie(start, gap) = std::pair(sorted[i], sorted[i] - sorted[i - 1]);
  }
  const auto [west, east] = std::ranges::minmax(dots, {}, &Dot::x);
  constexpr double least_gain = 90;  // Rows all over the sphere keep their own longitudes.
  if (east.x - west.x < 360 - gap + least_gain) return;
  const double shift = start > 180 ? -360 : 0;
  for (Dot& dot : dots) dot.x = within_turn(dot.x) + (within_turn(dot.x) < start ? 360 : 0) + shift;
}

Projection on_sphere(const PointRows& places, const std::vector<std::string>& names, const IndexOptions& index) {
  const Index longitude = index.longitude_first ? 0 : 1;
  const double to_degrees = index.degrees ? 1 : 180 / std::numbers::pi;
  Projection view{{}, names[longitude] + " (degrees)", names[1 - longitude] + " (degrees)"};
  Range latitudes;
  for (Index row = 0; row < places.rows(); ++row) {
    view.dots.push_back({places.row(row)[longitude] * to_degrees, places.row(row)[1 - longitude] * to_degrees});
    latitudes.add(view.dots.back().y);
  }
  join_longitudes(view.dots);
  view.aspect = std::cos(std::midpoint(latitudes.low, latitudes.high) * std::numbers::pi / 180);
  return view;
}

// Stacks the rows that fall in one bin, in a random order, so that the dots fill a histogram.
Projection as_dot_plot(const std::vector<double>& values, const std::string& name) {
  constexpr double bins = 70;
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  // A far outlier would leave all the rest in one bin.
  const double low = sorted[sorted.size() / 200];
  const double span = sorted[sorted.size() - 1 - sorted.size() / 200] - low;
  Projection view{std::vector<Dot>(values.size()), name, "rows drawn, stacked"};
  std::map<double, double> heights;
  for (const Index row : Random(0).permutation(std::ssize(values))) {
    const double bin = span > 0 ? std::floor((values[row] - low) / span * bins) : values[row];
    view.dots[row] = {values[row], ++heights[bin]};
  }
  return view;
}

// A feature in its own units, and within one period if it wraps.
std::vector<double> unscaled_column(const PointRows& points, Index col, const SavedIndex& saved) {
  const Scaling& scaling = saved.preprocessor.scaling;
  const std::vector<double>& box = saved.index.options().box;
  const double period = box.empty() ? 0 : box[col % std::ssize(box)] * scaling.divisors[col];
  std::vector<double> values(points.rows());
  for (Index row = 0; double& value : values)
    value = points.row(row++)[col] * scaling.divisors[col] + scaling.offsets[col];
  if (period == 0) return values;
  const double start = std::ranges::min(values);
  for (double& value : values) value -= period * std::floor((value - start) / period);
  return values;
}

}  // namespace

Projection project(const SavedIndex& saved, const Table& rows) {
  const IndexOptions& index = saved.index.options();
  const Matrix inputs = read_all(*queries_by_position(saved, rows, Dtype::float64));
  PointRows points{inputs.to_vector<double>(), inputs.cols()};
  std::vector<std::string> names = rows.names();
  names.resize(rows.cols());
  for (Index col = 0; col < rows.cols(); ++col) {
    if (names[col].empty()) names[col] = fmt::format("column {}", rows.file_columns()[col]);
  }
  if (index.metric == Metric::haversine) return on_sphere(points, names, index);
  const bool has_categories = !saved.preprocessor.encoding.categories.empty();
  if (has_categories || (rows.cols() > 2 && index.box.empty())) return on_principal_axes(std::move(points), index);

  const std::vector<double> x = unscaled_column(points, 0, saved);
  if (rows.cols() == 1) return as_dot_plot(x, names[0]);
  const std::vector<double> y = unscaled_column(points, 1, saved);
  Projection view{{}, names[0], names[1]};
  for (std::size_t row = 0; row < x.size(); ++row) view.dots.push_back({x[row], y[row]});
  const bool has_own_scale = index.metric == Metric::seuclidean || index.metric == Metric::mahalanobis;
  if (saved.preprocessor.scaling.scale == Scale::none && !has_own_scale && index.column_weights.empty())
    view.aspect = 1;
  if (rows.cols() > 2) view.remark = "The box is seen along its other columns.";
  return view;
}

}  // namespace tandem
