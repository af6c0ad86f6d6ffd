#include "model/preprocess/robust_scaling.h"

#include <numeric>

#include "core/fail.h"
#include "core/threads.h"
#include "io/bytes/text.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/rounding.h"
#include "tandem/model/internal/row_sample.h"

namespace tandem {
namespace {

// Values with their weights. A whole weight acts as that many equal values.
using WeightedValues = std::vector<std::pair<double, double>>;

double total_weight(const WeightedValues& values) {
  return std::accumulate(values.begin(), values.end(), 0.0, [](double sum, auto entry) { return sum + entry.second; });
}

// The values on either side of a quantile. They are one value unless the quantile falls between two.
std::pair<double, double> around_quantile(const WeightedValues& sorted, double share) {
  const double wanted = share * total_weight(sorted);
  double below = 0;
  for (std::size_t i = 0; i + 1 < sorted.size(); ++i) {
    below += sorted[i].second;
    if (below >= wanted) return {sorted[i].first, sorted[below == wanted ? i + 1 : i].first};
  }
  return {sorted.back().first, sorted.back().first};
}

double median_of_sorted(const WeightedValues& sorted) {
  if (sorted.empty()) return 0;
  const auto [low, high] = around_quantile(sorted, 0.5);
  return std::midpoint(low, high);
}

// Of two middle distances this takes the lesser, since the other may be a wild cell's.
double median_distance(WeightedValues sorted, double center) {
  if (sorted.empty()) return 0;
  const auto above = std::ranges::lower_bound(sorted, center, {}, &WeightedValues::value_type::first);
  for (auto& [value, weight] : sorted) value = std::abs(value - center);
  std::reverse(sorted.begin(), above);
  std::ranges::inplace_merge(sorted, above, {}, &WeightedValues::value_type::first);
  return around_quantile(sorted, 0.5).first;
}

// The interquartile range. Many values at the median, such as zeros or fills, shrink that range or leave none. The median
// distance of the other values then stands in; it is never the greater where no values tie.
double spread_of_sorted(WeightedValues sorted, const Rounding& rounding) {
  if (sorted.empty()) return 0;
  const double median = median_of_sorted(sorted);
  const double lower = around_quantile(sorted, 0.25).second;
  const double upper = around_quantile(sorted, 0.75).first;
  const std::pair middle = around_quantile(sorted, 0.5);
  std::erase_if(sorted, [&](auto entry) {
    return !rounding.differ(entry.first, middle.first, median) && !rounding.differ(entry.first, middle.second, median);
  });
  return std::max(rounding.differ(lower, upper, median) ? upper - lower : 0,
                  median_distance(std::move(sorted), median));
}

// The median, unless the column has gaps and values that tie there. A fill that equalled those would hide that a value
// was missing, so it is then a mean in which far values count as near ones, or for a lone value another number.
double fill_for(const WeightedValues& sorted, bool has_gaps, const Rounding& rounding) {
  const double median = median_of_sorted(sorted);
  if (!has_gaps || std::ranges::count(sorted, median, &WeightedValues::value_type::first) < 2) return median;
  const double reach = 2 * spread_of_sorted(sorted, rounding);
  if (reach == 0) return median == 0 ? 1 : 0;
  double sum = 0;
  for (const auto& [value, weight] : sorted) sum += weight * std::clamp(value - median, -reach, reach);
  return median + sum / total_weight(sorted);
}

// The same rows of a table on every rank.
class QuantileSample {
 public:
  QuantileSample(const Features& features, const std::vector<double>& weights, const Cluster& cluster)
      : QuantileSample(features, sample_of_rows(features.rows(), most_rows(features.cols()), cluster), weights,
                       cluster) {}

  Index rows() const { return cells_.rows(); }
  const Rounding& rounding() const { return rounding_; }

  // A column without its missing values.
  WeightedValues present(Index col) const {
    const std::span<const double> cells = cells_.values<double>();
    WeightedValues values;
    values.reserve(cells_.rows());
    for (Index row = 0; row < cells_.rows(); ++row) {
      const double value = cells[row * cells_.cols() + col];
      if (std::isfinite(value)) values.emplace_back(value, weights_.empty() ? 1 : weights_[row]);
    }
    return values;
  }

  WeightedValues sorted(Index col) const {
    WeightedValues values = present(col);
    std::ranges::sort(values);
    return values;
  }

  double mean(Index col) const {
    const WeightedValues values = present(col);
    double sum = 0;
    for (const auto& [value, weight] : values) sum += value * weight;
    return values.empty() ? 0 : sum / total_weight(values);
  }

 private:
  static Index most_rows(Index cols) { return std::clamp<Index>((1 << 22) / std::max<Index>(1, cols), 256, 1 << 15); }

  QuantileSample(const Features& features, const std::vector<Index>& rows, const std::vector<double>& weights,
                 const Cluster& cluster)
      : own_(features.select_rows(rows).table()),
        rounding_(own_, cluster),
        cells_(all_gather_rows(cluster, own_.read_or_nan(0, own_.rows()))) {
    for (std::size_t i = 0; i < rows.size() && !weights.empty(); ++i) weights_.push_back(weights[rows[i]]);
    weights_ = all_gather_lists(cluster, weights_);
  }

  Table own_;
  Rounding rounding_;
  Matrix cells_;
  std::vector<double> weights_;
};

// For each column, the sorted values in all rows for which is_wanted(column, value). They fit in memory if they are
// values that the sample has missed.
template <class Predicate>
std::vector<WeightedValues> rare_values(const Table& columns, const std::vector<double>& weights,
                                        const Predicate& is_wanted, const ProgressCallback& progress,
                                        const Cluster& cluster) {
  std::vector<WeightedValues> own(columns.cols());
  for_each_block(columns.rows(), columns.cols(), "measuring", progress, [&](Index begin, Index end) {
    const Matrix block = columns.read_or_nan(begin, end);
    const double* value = block.values<double>().data();
    for (Index row = begin; row < end; ++row) {
      for (std::size_t col = 0; col < own.size(); ++col, ++value) {
        if (std::isfinite(*value) && is_wanted(col, *value))
          own[col].emplace_back(*value, weights.empty() ? 1 : weights[row]);
      }
    }
  });
  std::vector<WeightedValues> all(own.size());
  for (const std::vector<WeightedValues>& of_rank : all_gather(cluster, own)) {
    for (std::size_t col = 0; col < all.size(); ++col) std::ranges::copy(of_rank[col], std::back_inserter(all[col]));
  }
  for (WeightedValues& values : all) std::ranges::sort(values);
  return all;
}

std::vector<Index> columns_without_divisor(const Scaling& scaling) {
  std::vector<Index> columns;
  for (Index col = 0; col < std::ssize(scaling.divisors); ++col) {
    if (scaling.divisors[col] == 0) columns.push_back(col);
  }
  return columns;
}

enum class ColumnRole { number, one_hot, code };

std::vector<ColumnRole> roles_in(const InputLayout& layout) {
  std::vector<ColumnRole> roles(layout.cols(), ColumnRole::number);
  for (const InputLayout::Place& place : layout.places()) {
    if (place.is_category)
      std::fill_n(&roles[place.column], place.columns, place.is_coded ? ColumnRole::code : ColumnRole::one_hot);
  }
  return roles;
}

// Gives each number its median and spread. A column that is constant but for rounding is left with the divisor zero.
Scaling measure_quantiles(const Features& features, const InputLayout& layout, const std::vector<double>& weights,
                          const ProgressCallback& progress, const Cluster& cluster) {
  const Index cols = features.cols();
  const QuantileSample sample(features, weights, cluster);
  const std::vector<ColumnRole> roles = roles_in(layout);
  Scaling scaling{Scale::robust, std::vector<double>(cols, 0), std::vector<double>(cols, 1), layout.code_columns()};
  parallel_for(cols, [&](Index col) {
    if (roles[col] == ColumnRole::one_hot) scaling.offsets[col] = sample.mean(col);
    if (roles[col] != ColumnRole::number) return;
    WeightedValues values = sample.sorted(col);
    scaling.offsets[col] = median_of_sorted(values);
    scaling.divisors[col] = spread_of_sorted(std::move(values), sample.rounding());
  });

  if (const std::vector<Index> flat = columns_without_divisor(scaling); !flat.empty()) {
    const auto differs = [&](std::size_t i, double value) {
      const double median = scaling.offsets[flat[i]];
      return sample.rounding().differ(value, median, median);
    };
    const std::vector<WeightedValues> others = rare_values(features.columns(flat), weights, differs, progress, cluster);
    for (std::size_t i = 0; i < flat.size(); ++i)
      scaling.divisors[flat[i]] = median_distance(others[i], scaling.offsets[flat[i]]);
  }
  for (Index col = 0; col < cols; ++col) {
    if (std::isfinite(scaling.divisors[col])) continue;
    fail<DataError>("{}: the values in column {} are too large to scale", features.source(),
                    features.keys().positions[col]);
  }
  return scaling;
}

// Gives the constant columns the scaling that fit(those columns) finds.
template <class Fit>
void scale_constant_columns(const Features& features, const Fit& fit, Scaling& scaling) {
  const std::vector<Index> constant = columns_without_divisor(scaling);
  if (constant.empty()) return;
  const Scaling found = fit(features.columns(constant));
  for (std::size_t i = 0; i < constant.size(); ++i) {
    scaling.offsets[constant[i]] = found.offsets[i];
    scaling.divisors[constant[i]] = found.divisors[i];
  }
}

}  // namespace

Scaling fit_robust_scaling(const Features& features, const InputLayout& layout, const std::vector<double>& weights,
                           const ProgressCallback& progress, const Cluster& cluster) {
  Scaling scaling = measure_quantiles(features, layout, weights, progress, cluster);
  scale_constant_columns(
      features, [&](const Table& columns) { return fit_scaling(columns, Scale::standard, weights, progress, cluster); },
      scaling);
  return scaling;
}

Scaling fit_robust_target_scaling(const Table& targets, const std::vector<double>& weights, const Cluster& cluster) {
  constexpr double normal_interquartile_range = 1.349;
  const Features values(targets);
  Scaling scaling = measure_quantiles(values, {{}, targets.cols(), CategoryForm::one_hot}, weights, {}, cluster);
  scaling.scale = Scale::standard;
  for (double& divisor : scaling.divisors) divisor /= normal_interquartile_range;
  scale_constant_columns(
      values, [&](const Table& columns) { return fit_target_scaling(columns, weights, Scale::standard, cluster); },
      scaling);
  return scaling;
}

std::vector<double> robust_fills(const Table& features, const Encoding& encoding, CategoryForm form,
                                 const std::vector<double>& weights, const Cluster& cluster) {
  const InputLayout layout(encoding, features.cols(), form);
  const std::vector<double> gaps(encoding.first_inputs(features.cols()).back(), not_a_number);
  const Table encoded = encode(features, encoding, {gaps}, form);
  const QuantileSample sample(Features(encoded), weights, cluster);
  const std::vector<ColumnRole> roles = roles_in(layout);
  Scaling centers{Scale::robust, std::vector<double>(layout.cols(), 0), std::vector<double>(layout.cols(), 1)};
  parallel_for(layout.cols(), [&](Index col) {
    if (roles[col] == ColumnRole::one_hot) centers.offsets[col] = sample.mean(col);
    if (roles[col] != ColumnRole::number) return;
    const WeightedValues values = sample.sorted(col);
    centers.offsets[col] =
        values.empty() ? not_a_number : fill_for(values, std::ssize(values) < sample.rows(), sample.rounding());
  });

  std::vector<Index> unseen;
  for (Index col = 0; col < layout.cols(); ++col) {
    if (std::isnan(centers.offsets[col])) unseen.push_back(col);
  }
  if (!unseen.empty()) {
    const std::vector<WeightedValues> present =
        rare_values(encoded.select_columns(unseen), weights, [](std::size_t, double) { return true; }, {}, cluster);
    for (std::size_t i = 0; i < unseen.size(); ++i) centers.offsets[unseen[i]] = median_of_sorted(present[i]);
  }
  return layout.scaling_of_inputs(centers, encoded, weights, cluster).offsets;
}

}  // namespace tandem
