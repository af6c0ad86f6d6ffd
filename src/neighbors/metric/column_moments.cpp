#include "neighbors/metric/column_moments.h"

#include <cmath>
#include <mutex>
#include <set>

#include "core/dispatch.h"
#include "core/progress.h"
#include "distributed/collectives.h"
#include "matrix/matrix.h"
#include "neighbors/metric/out_of_range.h"

namespace tandem {
namespace {

// Terms of at most 1 are rounded to multiples of 2^-84, and split in two halves of 42 bits. Doubles sum 1024 such halves
// without error, and integers sum those sums (Demmel and Nguyen 2013).
using FixedSum = __int128;
constexpr Index rows_per_exact_sum = 1024;

double rounded_to_multiple(double value, double step) {
  const double shift = 0x1.8p52 * step;
  return (value + shift) - shift;
}

FixedSum as_fixed(double high, double low) {
  return FixedSum{static_cast<Index>(high * 0x1p42)} * (Index{1} << 42) + static_cast<Index>(low * 0x1p84);
}

// Calls visit(values, rows) on the library's threads, for parts of the points in float64. A row costs `work` terms.
void for_each_part(const RowSource& points, Index work, const ProgressCallback& progress,
                   const std::function<void(double*, Index)>& visit) {
  const Index block = rows_per_exact_sum * std::max<Index>(16, (Index{1} << 14) / work);
  for (Index first = 0; first < points.rows(); first += block) {
    const Matrix rows = on_host(points.read(first, std::min(points.rows(), first + block)));
    constexpr double largest = 0x1p1021;  // Any range then has a unit.
    const double limit = std::min(largest, greatest_finite(rows.dtype()));
    if (const auto outside = find_out_of_range(rows, 0, limit, first, RowRole::reference)) {
      fail<DataError>("{} is {:g}; beyond {:.3g}, differences overflow", outside->position, outside->value, largest);
    }
    parallel_blocks(rows.rows(), rows_per_exact_sum, [&](Index begin, Index end) {
      visit(rows.slice(begin, end).to_vector<double>().data(), end - begin);
    });
    notify_progress(progress, "measuring", first + rows.rows(), points.rows());
  }
}

}  // namespace

ColumnMoments::ColumnMoments(const RowSource& points, const Cluster& cluster, const ProgressCallback& progress)
    : points_(points),
      cluster_(cluster),
      progress_(progress),
      rows_(cluster.sum(points.rows())),
      lows_(points.cols(), HUGE_VAL),
      highs_(points.cols(), -HUGE_VAL),
      units_(points.cols(), 1) {
  const Index cols = points.cols();
  const auto widen = [cols](const double* lows, const double* highs, double* least, double* greatest) {
    for (Index col = 0; col < cols; ++col) {
      least[col] = std::min(least[col], lows[col]);
      greatest[col] = std::max(greatest[col], highs[col]);
    }
  };
  std::mutex mutex;
  for_each_part(points, cols, progress, [&](double* values, Index rows) {
    std::vector<double> lows(values, values + cols);
    std::vector<double> highs = lows;
    for (Index row = 1; row < rows; ++row) widen(values + row * cols, values + row * cols, lows.data(), highs.data());
    const std::scoped_lock lock(mutex);
    widen(lows.data(), highs.data(), lows_.data(), highs_.data());
  });
  for (const auto& [lows, highs] : all_gather(cluster, std::pair(lows_, highs_))) {
    widen(lows.data(), highs.data(), lows_.data(), highs_.data());
  }
  for (Index col = 0; col < cols; ++col) {
    // Adding 0 turns -0 into 0, since which of the two was met first depends on the threads.
    lows_[col] = rows_ > 0 ? lows_[col] + 0.0 : 0;
    highs_[col] = rows_ > 0 ? highs_[col] + 0.0 : 0;
    if (highs_[col] > lows_[col]) units_[col] = std::ldexp(2.0, std::ilogb(highs_[col] - lows_[col]));
  }
}

template <class Term>
std::vector<double> ColumnMoments::sum_terms(const std::vector<double>& centre, Index lines, const Term& term) const {
  const Index cols = points_.cols();
  std::vector<FixedSum> own(lines * cols);
  std::mutex mutex;
  for_each_part(points_, lines * cols, progress_, [&](double* values, Index rows) {
    for (double* row = values; row < values + rows * cols; row += cols) {
      for (Index col = 0; col < cols; ++col) row[col] = (row[col] - lows_[col]) / units_[col] - centre[col];
    }
    for (Index line = 0; line < lines; ++line) {
      const Index width = lines > 1 ? line + 1 : cols;
      std::vector<double> highs(width);
      std::vector<double> lows(width);
      for (const double* row = values; row < values + rows * cols; row += cols) {
        for (Index col = 0; col < width; ++col) {
          const double value = term(row, line, col);
          const double high = rounded_to_multiple(value, 0x1p-42);
          highs[col] += high;
          lows[col] += rounded_to_multiple(value - high, 0x1p-84);
        }
      }
      const std::scoped_lock lock(mutex);
      for (Index col = 0; col < width; ++col) own[line * cols + col] += as_fixed(highs[col], lows[col]);
    }
  });

  std::vector<FixedSum> all(own.size());
  for (const std::vector<FixedSum>& of_rank : all_gather(cluster_, own)) {
    std::ranges::transform(all, of_rank, all.begin(), std::plus());
  }
  std::vector<double> sums(all.size());
  std::ranges::transform(all, sums.begin(), [](FixedSum sum) { return static_cast<double>(sum) * 0x1p-84; });
  return sums;
}

const std::vector<double>& ColumnMoments::means_in_units() {
  if (!means_in_units_.empty()) return means_in_units_;
  means_in_units_ =
      sum_terms(std::vector<double>(points_.cols()), 1, [](const double* row, Index, Index col) { return row[col]; });
  for (double& mean : means_in_units_) mean /= static_cast<double>(std::max<Index>(1, rows_));
  return means_in_units_;
}

std::vector<std::vector<double>> ColumnMoments::sample(const std::vector<Index>& columns) const {
  constexpr std::size_t count = 63;
  using HashedRow = std::pair<std::size_t, std::vector<double>>;
  const Index cols = points_.cols();
  std::set<HashedRow> lowest;
  const auto offer = [&](std::size_t hash, const double* row) {
    if (lowest.size() == count && hash > lowest.rbegin()->first) return;
    lowest.emplace(hash, std::vector(row, row + cols));
    if (lowest.size() > count) lowest.erase(std::prev(lowest.end()));
  };
  std::mutex mutex;
  for_each_part(points_, cols, progress_, [&](double* values, Index rows) {
    std::vector<std::size_t> hashes(rows);
    std::vector<double> chosen(columns.size());
    for (Index row = 0; row < rows; ++row) {
      std::ranges::transform(columns, chosen.begin(), [&](Index col) { return values[row * cols + col]; });
      hashes[row] =
          std::hash<std::string_view>()({reinterpret_cast<const char*>(chosen.data()), chosen.size() * sizeof(double)});
    }
    const std::scoped_lock lock(mutex);
    for (Index row = 0; row < rows; ++row) offer(hashes[row], values + row * cols);
  });
  for (const auto& [hash, row] : all_gather_lists(cluster_, std::vector(lowest.begin(), lowest.end()))) {
    offer(hash, row.data());
  }
  std::vector<std::vector<double>> rows;
  rows.reserve(lowest.size());
  for (const auto& [hash, row] : lowest) rows.push_back(row);
  return rows;
}

std::vector<double> ColumnMoments::variances() {
  std::vector<double> sums =
      sum_terms(means_in_units(), 1, [](const double* row, Index, Index col) { return row[col] * row[col]; });
  for (double& sum : sums) sum /= static_cast<double>(rows_ - 1);
  return sums;
}

std::vector<double> ColumnMoments::covariance() {
  const Index cols = points_.cols();
  std::vector<double> sums =
      sum_terms(means_in_units(), cols, [](const double* row, Index line, Index col) { return row[line] * row[col]; });
  for (Index line = 0; line < cols; ++line) {
    for (Index col = 0; col <= line; ++col) {
      sums[line * cols + col] /= static_cast<double>(rows_ - 1);
      sums[col * cols + line] = sums[line * cols + col];
    }
  }
  return sums;
}

}  // namespace tandem
