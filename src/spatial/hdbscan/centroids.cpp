// The clusters' weighted means: in plain columns, around a period, on the sphere, and among codes.

#include <array>
#include <cmath>
#include <map>
#include <numbers>

#include "core/threads.h"
#include "matrix/matrix.h"
#include "tandem/spatial/hdbscan.h"

namespace tandem {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

// The rows of the clusters, with each one's share of its cluster's weight. Sums of shares of values cannot overflow.
class WeightedMembers {
 public:
  WeightedMembers(const Hdbscan& clusters, const RowSource& rows)
      : rows_(rows),
        labels_(clusters.memberships().labels.values<Index>()),
        probabilities_(clusters.memberships().probabilities.values<double>()),
        weights_(clusters.count()),
        has_negative_(rows.cols()) {
    for (Index row = 0; row < rows.rows(); ++row) {
      if (labels_[row] != noise_label) weights_[labels_[row]] += probabilities_[row];
    }
  }

  Index clusters() const { return std::ssize(weights_); }

  // Reads the rows, and calls visit(label, share, values) for those in clusters, in order.
  template <class Visit>
  void for_each(const Visit& visit) {
    const Index cols = rows_.cols();
    const Index block = 32 * rows_per_task(cols);
    for (Index begin = 0; begin < rows_.rows(); begin += block) {
      const Index end = std::min(rows_.rows(), begin + block);
      const Matrix given = on_host(rows_.read(begin, end)).to(Dtype::float64);
      const double* values = host_data<double>(given);
      for (Index row = begin; row < end; ++row, values += cols) {
        for (Index col = 0; col < cols; ++col) has_negative_[col] |= values[col] < 0 ? 1 : 0;
        const Index label = labels_[row];
        if (label != noise_label) visit(label, probabilities_[row] / weights_[label], values);
      }
    }
  }

  // The image of a value within a period from 0, or around 0 if for_each() met a negative value in the column.
  double image_in_range(Index col, double value, double period) const {
    const double image = std::remainder(value, period);
    if (image >= 0 || has_negative_[col] != 0) return image;
    return image + period < period ? image + period : 0;
  }

 private:
  const RowSource& rows_;
  std::span<const Index> labels_;
  std::span<const double> probabilities_;
  std::vector<double> weights_;
  std::vector<int> has_negative_;
};

// The direction of the mean of the unit vectors.
std::vector<double> means_on_sphere(WeightedMembers& members, const IndexOptions& options) {
  const Index longitude = options.longitude_first ? 0 : 1;
  const Index latitude = 1 - longitude;
  const double period = options.degrees ? 360 : full_turn;
  const double unit = full_turn / period;
  std::vector<std::array<double, 3>> sums(members.clusters());
  members.for_each([&](Index label, double share, const double* values) {
    const double north = values[latitude] * unit;
    const double east = (options.degrees ? std::remainder(values[longitude], period) : values[longitude]) * unit;
    sums[label][0] += share * std::cos(north) * std::cos(east);
    sums[label][1] += share * std::cos(north) * std::sin(east);
    sums[label][2] += share * std::sin(north);
  });
  std::vector<double> means(2 * sums.size());
  for (Index label = 0; const auto& [x, y, z] : sums) {
    means[2 * label + latitude] = std::atan2(z, std::hypot(x, y)) / unit;
    means[2 * label++ + longitude] = members.image_in_range(longitude, std::atan2(y, x) / unit, period);
  }
  return means;
}

// The mean direction on a circle in each periodic column, and 0 in the others.
std::vector<double> circular_means(WeightedMembers& members, const std::vector<double>& periods) {
  const Index cols = std::ssize(periods);
  std::vector<double> means(members.clusters() * cols);
  if (std::ranges::max(periods) == 0) return means;
  std::vector<double> sines = means;
  std::vector<double> cosines = means;
  members.for_each([&](Index label, double share, const double* values) {
    for (Index col = 0; col < cols; ++col) {
      if (periods[col] == 0) continue;
      const double angle = std::remainder(values[col], periods[col]) / periods[col] * full_turn;
      sines[label * cols + col] += share * std::sin(angle);
      cosines[label * cols + col] += share * std::cos(angle);
    }
  });
  for (Index at = 0; at < std::ssize(means); ++at) {
    means[at] = std::atan2(sines[at], cosines[at]) / full_turn * periods[at % cols];
  }
  return means;
}

// Each value counts as its gap from an origin in its cluster: the circular mean in a periodic column, and otherwise the
// first row. A cluster that is narrower than half the period therefore gets its plain mean.
std::vector<double> means_in_box(WeightedMembers& members, const std::vector<double>& periods) {
  const Index cols = std::ssize(periods);
  std::vector<double> origins = circular_means(members, periods);
  std::vector<double> means(origins.size());
  Index started = 0;
  members.for_each([&](Index label, double share, const double* values) {
    const bool is_first = label == started;
    started += is_first ? 1 : 0;
    for (Index col = 0, at = label * cols; col < cols; ++col, ++at) {
      const double period = periods[col];
      if (is_first && period == 0) origins[at] = values[col];
      means[at] += period == 0 ? share * values[col] - share * origins[at]
                               : share * std::remainder(std::remainder(values[col], period) - origins[at], period);
    }
  });
  for (Index at = 0; at < std::ssize(means); ++at) {
    means[at] += origins[at];
    if (const Index col = at % cols; periods[col] > 0) means[at] = members.image_in_range(col, means[at], periods[col]);
  }
  return means;
}

// A tie goes to the lowest code.
void put_commonest_codes(WeightedMembers& members, const std::vector<Index>& code_columns, Index cols,
                         std::vector<double>& means) {
  std::map<std::pair<Index, double>, double> shares;  // By the place in `means`, and the code.
  members.for_each([&](Index label, double share, const double* values) {
    for (const Index col : code_columns) shares[{label * cols + col, values[col]}] += share;
  });
  std::vector<double> greatest(means.size());
  for (const auto& [key, share] : shares) {
    const auto [at, code] = key;
    if (share <= greatest[at]) continue;
    greatest[at] = share;
    means[at] = code;
  }
}

}  // namespace

Matrix Hdbscan::centroids(const RowSource& rows) const {
  const Index cols = index().cols();
  if (rows.rows() != index().rows() || rows.cols() != cols) {
    fail<ShapeError>("the rows are {} x {} but those that were clustered are {} x {}", rows.rows(), rows.cols(),
                     index().rows(), cols);
  }
  const IndexOptions& space = index().options();
  WeightedMembers members(*this, rows);
  if (space.metric == Metric::haversine) return {count(), cols, means_on_sphere(members, space)};

  std::vector<double> periods = space.box;
  periods.resize(cols, space.box.empty() ? 0 : space.box.front());
  std::vector<double> means = means_in_box(members, periods);
  if (!space.code_columns.empty()) put_commonest_codes(members, space.code_columns, cols, means);
  return {count(), cols, means};
}

}  // namespace tandem
