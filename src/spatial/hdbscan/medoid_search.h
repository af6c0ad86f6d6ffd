#pragma once

// Finds the point with the least weighted mean distance to a set of points, which is its *energy*.
//
// Measuring one point's energy gives lower bounds on all the others': by the triangle inequality, as in trimed (Newling
// and Fleuret 2017), and in a Euclidean space by the tangent plane of the energy, which is convex. The point with the
// least bound is measured next, until no bound is below the least energy.

#include "neighbors/metric/embedding.h"

namespace tandem {

// An index's metric on its stored points, in float64 and up to a constant factor.
struct PointMetric {
  // How a distance follows from a key.
  enum class Form : std::uint8_t { key, root, angle, square };

  PointMetric(const MetricEmbedding& embedding, Metric metric);

  KernelMetric kernel;
  std::vector<double> periods;  // Those of `kernel`.
  Form form;
  // For directions, the column that marks a row of zeros. Such a row is at key 2 from all rows, its twins included.
  std::optional<Index> zero_column;
};

template <class T>
class MedoidSearch {
 public:
  // `columns` is [column][point], on the CPU. The weights sum to 1. The metric must outlive the search.
  MedoidSearch(const PointMetric& metric, const Matrix& columns, std::span<const double> weights);

  // How many points may still be the medoid, and are yet to be measured.
  Index open_points() const { return std::ssize(open_); }
  // Measures an open point, and closes those that it rules out.
  void step();
  // The first of the points with the least energy, once none is open.
  Index medoid() const;

 private:
  struct OpenPoint {
    std::int32_t point;
    double bound;
  };
  // What one point's distances add up to.
  struct Measurement {
    double energy = 0;
    std::vector<double> gradient;  // Of the energy, in a Euclidean space.
    double steepness = 0;          // The sum of the lengths of the gradient's terms.
  };

  const T* column(Index col) const { return columns_ + col * std::ssize(weights_); }
  double period(Index col) const { return metric_->periods.empty() ? HUGE_VAL : metric_->periods[col]; }
  void find_keys(Index point, Index begin, Index end);
  Measurement measure(Index point, Index begin, Index end);
  Measurement measure(Index point);
  double bound_from(Index point, const Measurement& measured, Index other) const;

  const PointMetric* metric_;
  const T* columns_;
  Index cols_;
  bool is_euclidean_ = false;  // Points in a box lie in a Euclidean space if they span less than half of each period.
  std::span<const double> weights_;
  std::vector<double> keys_;  // From the point that was measured last.
  std::vector<OpenPoint> open_;
  std::vector<std::pair<Index, double>> energies_;
  double least_energy_ = HUGE_VAL;
};

}  // namespace tandem
