// Shares a tree's splits between columns of numbers and columns of codes.
//
// A query needs the rows of its own code that are fairly near, and the very nearest rows of all other codes. If a tree
// splits only the numbers, the first part meets a large share of the leaves. If it splits only the codes, the second
// part meets every leaf. With the codes in g groups, the work is about g + leaves / g, so both kinds must be split.
// Codes are therefore split as if they were numbers, with a spread that does not depend on how many there are.

#include <cmath>

#include "neighbors/builder.h"

namespace tandem {
namespace {

// The standard deviation that codes are given, in gaps between codes. It is in the numbers' own deviation if that is
// less, since codes would otherwise take every split.
constexpr double code_spread = 4;

// Each column's standard deviation, in multiples of `unit`.
std::vector<double> column_deviations(const Matrix& sample, double unit) {
  const std::vector<double> values = sample.to_vector<double>();
  const Index cols = sample.cols();
  const auto rows = static_cast<double>(sample.rows());
  std::vector<double> means(cols);
  std::vector<double> norms(cols);
  for (Index at = 0; at < sample.size(); ++at) means[at % cols] += values[at] / rows;
  // The squares of very small or large values would leave float64's range.
  for (Index at = 0; at < sample.size(); ++at) {
    norms[at % cols] = std::hypot(norms[at % cols], values[at] - means[at % cols]);
  }
  for (double& norm : norms) norm /= std::sqrt(rows) * unit;
  return norms;
}

}  // namespace

Matrix sample_in_runs(const RowSource& points) {
  const Index runs = std::min<Index>(128, points.rows());
  const Index step = points.rows() / std::max<Index>(1, runs);
  const Index run = std::min<Index>(16, step);
  Matrix sample(runs * run, points.cols(), points.dtype());
  for (Index i = 0; i < runs; ++i) sample.copy_from(points.read(i * step, i * step + run), {.at = i * run});
  return sample;
}

AxisWeights axis_weights(const RowSource& points, const MetricEmbedding& embedding) {
  if (!embedding.has_codes() || points.rows() <= tree_width) return {};
  const std::vector<double> deviations = column_deviations(sample_in_runs(points), embedding.code_gap());
  double of_numbers = 0;
  for (Index col = 0; col < points.cols(); ++col) {
    if (!embedding.is_code(col)) of_numbers = std::max(of_numbers, deviations[col]);
  }
  const double spread = code_spread * (of_numbers > 0 ? std::min(of_numbers, 1.0) : 1);
  AxisWeights weights(points.cols(), 1);
  for (Index col = 0; col < points.cols(); ++col) {
    if (embedding.is_code(col)) weights[col] = spread / std::max(deviations[col], 1.0);
  }
  return weights;
}

}  // namespace tandem
