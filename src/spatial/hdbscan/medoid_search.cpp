#include "spatial/hdbscan/medoid_search.h"

#include <numeric>

#include "core/threads.h"
#include "matrix/matrix.h"
#include "neighbors/metric/formulas.h"

namespace tandem {
namespace {

using Form = PointMetric::Form;

constexpr Index points_per_tile = 256;
// Energies that differ by less than this share are equal but for the rounding of their sums.
constexpr double energy_rounding = 0x1p-48;
// A bound is lowered by this share of its terms, which is far above their rounding.
constexpr double bound_slack = 0x1p-24;

Form form_of(const MetricEmbedding& embedding, Metric metric, Norm norm) {
  if (norm != Norm::squared_l2) return Form::key;
  if (metric == Metric::sqeuclidean || embedding.compares_directions()) return Form::square;
  return metric == Metric::haversine ? Form::angle : Form::root;
}

double distance_in_form(Form form, double key) {
  if (form == Form::key || form == Form::square) return key;
  return form == Form::root ? std::sqrt(key) : Trigonometry::angle_of_chord(std::sqrt(key), false);
}

// The gradient of a distance is this times the points' difference.
double slope_in_form(Form form, double key) {
  if (form == Form::square) return 2;
  return key == 0 ? 0 : 1 / std::sqrt(form == Form::root ? key : key * (1 - key / 4));
}

// a - b, for the image of b that is nearest. Stored values are less than one and a half periods apart.
double signed_gap(double a, double b, double period) {
  const double gap = a - b;
  return gap - (std::abs(gap) > period / 2 ? std::copysign(period, gap) : 0);
}

}  // namespace

PointMetric::PointMetric(const MetricEmbedding& embedding, Metric metric)
    : kernel(embedding.kernel_metric(Device())),
      periods(kernel.periods.to_vector<double>()),
      form(form_of(embedding, metric, kernel.norm)),
      zero_column(embedding.compares_directions() ? std::optional(embedding.given_cols()) : std::nullopt) {}

template <class T>
MedoidSearch<T>::MedoidSearch(const PointMetric& metric, const Matrix& columns, std::span<const double> weights)
    : metric_(&metric),
      columns_(host_data<T>(columns)),
      cols_(columns.rows()),
      weights_(weights),
      keys_(weights.size()),
      open_(weights.size()) {
  for (std::int32_t point = 0; OpenPoint & open : open_) open = {point++, 0};
  is_euclidean_ = metric.kernel.norm == Norm::squared_l2 && !metric.kernel.has_codes;
  for (Index col = 0; col < std::ssize(metric.periods) && is_euclidean_; ++col) {
    const auto gap = [&](double value) { return signed_gap(value, column(col)[0], period(col)); };
    const auto [low, high] = std::ranges::minmax(std::span(column(col), weights.size()), {}, gap);
    is_euclidean_ = gap(high) - gap(low) < period(col) / 2;
  }
}

// For at most a tile of points.
template <class T>
void MedoidSearch<T>::find_keys(Index point, Index begin, Index end) {
  const Index count = end - begin;
  const auto fold = [&](double* totals, const auto& add) {
    std::fill_n(totals, count, 0);
    for (Index col = 0; col < cols_; ++col) {
      const double own = column(col)[point];
      const T* const values = column(col) + begin;
      if (metric_->periods.empty()) {
        for (Index i = 0; i < count; ++i) totals[i] = add(i, totals[i], std::abs(own - values[i]));
        continue;
      }
      const double wrap = period(col);
      for (Index i = 0; i < count; ++i) {
        const double gap = std::abs(own - values[i]);
        totals[i] = add(i, totals[i], std::min(gap, wrap < 0 ? -wrap : std::abs(wrap - gap)));
      }
    }
  };
  double* const keys = keys_.data() + begin;
  const Norm norm = metric_->kernel.norm;
  if (norm == Norm::squared_l2) return fold(keys, [](Index, double sum, double gap) { return sum + gap * gap; });
  if (norm == Norm::l1) return fold(keys, [](Index, double sum, double gap) { return sum + gap; });
  fold(keys, [](Index, double greatest, double gap) { return std::max(greatest, gap); });
  if (norm == Norm::linf) return;
  // Powers of shares of the greatest gap cannot overflow.
  const double power = metric_->kernel.power;
  std::array<double, points_per_tile> sums;
  fold(sums.data(),
       [&](Index i, double sum, double gap) { return gap > 0 ? sum + std::pow(gap / keys[i], power) : sum; });
  for (Index i = 0; i < count; ++i) keys[i] *= std::pow(sums[i], 1 / power);
}

template <class T>
auto MedoidSearch<T>::measure(Index point, Index begin, Index end) -> Measurement {
  const Form form = metric_->form;
  Measurement measured{.gradient = std::vector<double>(is_euclidean_ ? cols_ : 0)};
  long double energy = 0;
  std::array<double, points_per_tile> terms;
  for (Index first = begin; first < end; first += points_per_tile) {
    const Index count = std::min(points_per_tile, end - first);
    find_keys(point, first, first + count);
    const double* const keys = keys_.data() + first;
    const double* const weights = weights_.data() + first;
    for (Index i = 0; i < count; ++i) terms[i] = weights[i] * distance_in_form(form, keys[i]);
    energy += std::reduce(terms.begin(), terms.begin() + count);
    if (!is_euclidean_) continue;

    for (Index i = 0; i < count; ++i) terms[i] = weights[i] * slope_in_form(form, keys[i]);
    const auto sum_with_terms = [&](const auto* values, const auto& product) {
      return std::transform_reduce(values, values + count, terms.begin(), 0.0, std::plus(), product);
    };
    measured.steepness += sum_with_terms(keys, [](double key, double term) { return term * std::sqrt(key); });
    for (Index col = 0; col < cols_; ++col) {
      const double own = column(col)[point];
      const double wrap = period(col);
      measured.gradient[col] += sum_with_terms(
          column(col) + first, [&](double value, double term) { return term * signed_gap(own, value, wrap); });
    }
  }
  measured.energy = static_cast<double>(energy);
  return measured;
}

template <class T>
auto MedoidSearch<T>::measure(Index point) -> Measurement {
  const Index block = round_up(rows_per_task(cols_), points_per_tile);
  std::vector<Measurement> parts(ceil_div(std::ssize(weights_), block));
  parallel_blocks(std::ssize(weights_), block,
                  [&](Index begin, Index end) { parts[begin / block] = measure(point, begin, end); });
  Measurement total{.gradient = std::vector<double>(parts[0].gradient.size())};
  long double energy = 0;
  for (const Measurement& part : parts) {
    energy += part.energy;
    total.steepness += part.steepness;
    std::ranges::transform(total.gradient, part.gradient, total.gradient.begin(), std::plus());
  }
  total.energy = static_cast<double>(energy);
  return total;
}

template <class T>
double MedoidSearch<T>::bound_from(Index point, const Measurement& measured, Index other) const {
  const auto lowered_gap = [](double a, double b) { return std::max(0.0, std::abs(a - b) - bound_slack * (a + b)); };
  const double key = keys_[other];
  const bool is_square = metric_->form == Form::square;
  // Squares break the triangle inequality, but the roots of their means keep it.
  const double gap = is_square ? lowered_gap(std::sqrt(measured.energy), std::sqrt(key))
                               : lowered_gap(measured.energy, distance_in_form(metric_->form, key));
  const double by_triangles = is_square ? gap * gap : gap;
  if (!is_euclidean_) return by_triangles;

  double rise = 0;
  for (Index col = 0; col < cols_; ++col) {
    rise += measured.gradient[col] * signed_gap(column(col)[other], column(col)[point], period(col));
  }
  // A mean of squares lies above its tangent plane by exactly the key.
  const double base = measured.energy + (is_square ? key : 0);
  const double by_tangent = base + rise - bound_slack * base - bound_slack * measured.steepness * std::sqrt(key);
  return by_tangent > by_triangles ? by_tangent : by_triangles;  // An antipode makes the tangent NaN.
}

template <class T>
void MedoidSearch<T>::step() {
  const Index point = std::ranges::min_element(open_, {}, &OpenPoint::bound)->point;
  const Measurement measured = measure(point);
  const bool is_zero_row = metric_->zero_column && column(*metric_->zero_column)[point] != 0;
  const double energy = is_zero_row ? 2 : measured.energy;
  energies_.emplace_back(point, energy);
  least_energy_ = std::min(least_energy_, energy);

  parallel_blocks(open_points(), rows_per_task(cols_), [&](Index begin, Index end) {
    for (OpenPoint& open : std::span(open_).subspan(begin, end - begin)) {
      // Twins have equal bounds, so the one that was measured is their first.
      open.bound = keys_[open.point] == 0 ? HUGE_VAL : std::max(open.bound, bound_from(point, measured, open.point));
    }
  });
  std::erase_if(open_, [&](const OpenPoint& open) { return open.bound > least_energy_; });
}

template <class T>
Index MedoidSearch<T>::medoid() const {
  Index first = std::ssize(weights_);
  for (const auto& [point, energy] : energies_) {
    if (energy <= least_energy_ * (1 + energy_rounding)) first = std::min(first, point);
  }
  return first;
}

template class MedoidSearch<float>;
template class MedoidSearch<double>;

}  // namespace tandem
