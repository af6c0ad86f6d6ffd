#include "model/error_bars/fit_domain.h"

#include <numeric>

#include "core/random.h"
#include "core/threads.h"
#include "distributed/collectives.h"
#include "model/error_bars/quantile.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/inputs.h"
#include "model/preprocess/logarithm.h"
#include "model/preprocess/repeats.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/row_sample.h"

namespace tandem {
namespace {

// A model's file and its exported C hold the references, so they are few. They are chosen among the sample's rows.
Index most_references(Index cols) { return std::clamp<Index>((1 << 14) / cols, 32, 2048); }
Index most_sampled_rows(Index cols) { return std::clamp<Index>((1 << 18) / cols, 256, 16384); }

// One ordinary row in 200 passes this quantile of a measure. Its threshold lies well beyond.
constexpr double rare_level = 0.995;

// Each column's least and greatest value.
using Extremes = std::vector<std::pair<double, double>>;

void take_in(Extremes& all, const Extremes& part) {
  for (std::size_t col = 0; col < all.size(); ++col)
    all[col] = {std::min(all[col].first, part[col].first), std::max(all[col].second, part[col].second)};
}

Extremes extremes_of(const Features& encoded, const Cluster& cluster) {
  const Index cols = encoded.cols(), task_rows = std::max<Index>(64, rows_per_task(cols));
  const Extremes none(cols, {HUGE_VAL, -HUGE_VAL});
  Extremes all = none;
  for_each_block(encoded.rows(), cols, "measuring", {}, [&](Index begin, Index end) {
    const Table block = encoded.slice(begin, end).table();
    std::vector<Extremes> parts(ceil_div(end - begin, task_rows), none);
    parallel_blocks(end - begin, task_rows, [&](Index first, Index last) {
      const Matrix values = block.read_or_nan(first, last);
      const double* value = values.values<double>().data();
      for (Index row = first; row < last; ++row) {
        for (auto& [least, greatest] : parts[first / task_rows]) {
          least = std::min(least, *value);
          greatest = std::max(greatest, *value++);
        }
      }
    });
    for (const Extremes& part : parts) take_in(all, part);
  });
  for (const Extremes& of_rank : all_gather(cluster, all)) take_in(all, of_rank);
  return all;
}

// A domain with its extremes, widths, factors and columns of codes.
Domain measure_columns(Extremes extremes, const InputLayout& layout, const Scaling& scaling) {
  for (const InputLayout::Place& place : layout.places()) {
    if (!place.is_category) continue;
    std::fill_n(&extremes[place.column], place.columns,
                place.is_coded ? std::pair(-1.0, static_cast<double>(place.inputs - 1)) : std::pair(0.0, 1.0));
  }
  Domain domain{.code_columns = layout.code_columns()};
  for (Index col = 0; col < layout.cols(); ++col) {
    const auto [least, greatest] = extremes[col];
    double width = std::min(greatest - least, std::numeric_limits<double>::max());
    // A divisor exceeds the range only if the column is constant but for rounding.
    if (divides_by_spread(scaling) && log_floor(scaling, col) == 0) width = std::max(width, scaling.divisors[col]);
    if (width < std::numeric_limits<double>::min()) width = constant_divisor(least);
    domain.least.push_back(least);
    domain.greatest.push_back(greatest);
    domain.widths.push_back(width);
    // An even spread has a range of 12^(1/2) deviations.
    domain.factors.push_back(divides_by_spread(scaling) ? 1 : std::sqrt(12.0) * scaling.divisors[col] / width);
  }
  for (const Index col : domain.code_columns) domain.factors[col] = 1;
  return domain;
}

// Long tails, many columns and few rows let ordinary rows pass the extremes by more. Each row of the sample shows by
// how much it passes those of the others.
double margin_for(const Domain& domain, const Matrix& sample) {
  constexpr double least_margin = 0.25, greatest_margin = 0.9;
  const Index rows = sample.rows();
  if (rows < 3) return greatest_margin;
  const std::span<const double> values = sample.values<double>();
  std::vector<double> excesses(rows);
  std::vector<std::pair<double, Index>> column(rows);
  for (Index col = 0; col < domain.cols(); ++col) {
    if (std::ranges::count(domain.code_columns, col) > 0) continue;
    for (const double side : {-1.0, 1.0}) {
      for (Index row = 0; row < rows; ++row) column[row] = {side * values[row * domain.cols() + col], row};
      std::ranges::partial_sort(column, column.begin() + 2);
      const double share = (column[1].first - column[0].first) / domain.widths[col];
      double& excess = excesses[column[0].second];
      excess = std::max(excess, share < 0.5 ? share / (1 - share) : 1);
    }
  }
  std::ranges::sort(excesses);
  return std::clamp(2 * predictive_quantile(excesses, rare_level), least_margin, greatest_margin);
}

// Each different row once, in a random order. Near copies would hide how far apart the rows lie.
Matrix shuffled_distinct_rows(const Matrix& points) {
  const auto row_of = [all = points.values<double>(), cols = points.cols()](Index row) {
    return all.subspan(row * cols, cols);
  };
  std::vector<Index> rows = rows_without_replicates(points);
  if (rows.empty()) {
    rows.resize(points.rows());
    std::iota(rows.begin(), rows.end(), 0);
  }
  std::ranges::sort(rows, std::ranges::lexicographical_compare, row_of);
  rows.erase(std::ranges::unique(rows, std::ranges::equal, row_of).begin(), rows.end());
  std::vector<Index> order = Random(0).permutation(std::ssize(rows));
  for (Index& place : order) place = rows[place];
  Matrix distinct = points.create(std::ssize(order));
  gather_rows(points, Matrix(1, std::ssize(order), order), distinct);
  return distinct;
}

// Adds the points that the references leave unusually far, furthest first (Gonzalez 1985), to keep rare clusters.
void cover_far_points(Domain& domain, const Matrix& points, const std::vector<Location>& locations, Index first) {
  const Index cols = domain.cols();
  const std::span<const double> all = points.values<double>();
  std::vector<double> most_gaps(cols, HUGE_VAL);
  for (const Index col : domain.code_columns) most_gaps[col] = 1;
  std::vector<std::pair<double, Index>> far;
  for (Index row = first; row < points.rows(); ++row) far.emplace_back(locations[row].distance, row);
  while (std::ssize(domain.references) < most_references(cols) * cols) {
    std::erase_if(far, [&](auto entry) { return entry.first <= domain.usual_distance; });
    if (far.empty()) return;
    const std::span<const double> added = all.subspan(std::ranges::max(far).second * cols, cols);
    domain.references.insert(domain.references.end(), added.begin(), added.end());
    for (auto& [distance, row] : far) {
      double squares = 0;
      for (Index col = 0; col < cols; ++col)
        squares += std::pow(std::min(std::abs(all[row * cols + col] - added[col]), most_gaps[col]), 2);
      distance = std::min(distance, std::sqrt(squares));
    }
  }
}

FittedDomain domain_of_sample(Domain domain, const Matrix& sample, const Scaling& scaling) {
  domain.margin = margin_for(domain, sample);
  const Matrix points =
      shuffled_distinct_rows(points_of(domain, read_all(*scaled(Table(sample), scaling, Dtype::float64))));
  const Index most = most_references(domain.cols());
  const Index drawn = points.rows() <= most ? points.rows() : most * 7 / 8;
  domain.references = points.slice(0, drawn).to_vector<float>();
  const std::vector<Location> locations = locate_training_rows(domain, points);
  set_distance_limits(domain, locations);
  cover_far_points(domain, points, locations, drawn);
  return {std::move(domain), points.rows() < sample.rows() * 4 / 5};
}

}  // namespace

void set_distance_limits(Domain& domain, const std::vector<Location>& ordinary) {
  std::vector<double> distances(ordinary.size());
  std::ranges::transform(ordinary, distances.begin(), &Location::distance);
  std::ranges::sort(distances);
  const double rare = predictive_quantile(distances, rare_level);
  if (rare == 0) return;  // All rows are alike.
  domain.usual_distance = std::max(predictive_quantile(distances, 0.99), rare / 1000);
  // In many columns, the distances of ordinary rows are nearly equal, and a small step beyond them is telling.
  domain.greatest_distance = std::max(1.25 * rare, 2 * rare - predictive_quantile(distances, 0.5));
}

FittedDomain fit_domain(const Features& encoded, const Preprocessor& preprocessor, const Cluster& cluster) {
  const InputLayout layout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code);
  const Scaling scaling = layout.scaling_of_columns(preprocessor.scaling);
  const Domain measured = measure_columns(extremes_of(encoded, cluster), layout, scaling);
  const Table own =
      encoded.select_rows(sample_of_rows(encoded.rows(), most_sampled_rows(layout.cols()), cluster)).table();
  const Matrix sample = all_gather_rows(cluster, own.read_or_nan(0, own.rows()));
  return broadcast(cluster, cluster.is_first() ? domain_of_sample(measured, sample, scaling) : FittedDomain());
}

}  // namespace tandem
