#pragma once

// Seeded tables to cluster, with every distance in them.

#include "core/dispatch.h"
#include "core/random.h"
#include "neighbors/reference.h"
#include "tandem/neighbors/index.h"

namespace tandem {

// Clumps of unequal density among scattered rows, from 0 up to 4. On a grid there are twins and many equal distances.
inline Matrix clumps(Index rows, Index cols, Dtype dtype, Random& random, bool is_grid = false) {
  const std::vector<double> centres =
      generated(6, cols, Dtype::float64, [&] { return 4 * random.uniform(); }).to_vector<double>();
  std::vector<double> values;
  for (Index row = 0; row < rows; ++row) {
    const Index clump = random.below(6);
    for (Index col = 0; col < cols; ++col) {
      const double spread = clump == 0 ? 4 : 0.2 * static_cast<double>(clump);
      const double value =
          std::fmod(4 + centres[clump * cols + col] + spread * (random.uniform() - random.uniform()), 3.999);
      values.push_back(is_grid ? std::floor(8 * value) / 8 : value);
    }
  }
  return Matrix(rows, cols, values).to(dtype);
}

// One of the metrics that the plain reference knows, for three columns.
inline IndexOptions plain_metric(int round) {
  return std::vector<IndexOptions>{{},
                                   {.box = {4, 4, 4}},
                                   {.metric = Metric::manhattan},
                                   {.metric = Metric::chebyshev, .box = {4, 0, 4}}}[round % 4];
}

// PoCL takes long to compile the collectors for each metric.
inline bool is_too_slow_to_compile(const Device& device, int round) {
  return !device.is_cpu() && !device.info().is_gpu && round % 4 > 1;
}

inline std::vector<Ranking> rank_own_rows(const Matrix& points, const IndexOptions& options) {
  return with_real_type(points.dtype(), [&]<class T>() { return rank_all<T>(points, points, options, false); });
}

// The same for any metric, by a search that other tests compare with that metric's formula. Distances stand for keys.
inline std::vector<Ranking> rank_by_brute_force(const Matrix& points, IndexOptions options) {
  options.algorithm = NeighborAlgorithm::brute;
  const Neighbors found = NeighborIndex(points, options).search(points, points.rows());
  const std::vector<Index> rows = found.indices.to_vector<Index>();
  const std::vector<double> distances = found.distances.to_vector<double>();
  std::vector<Ranking> all(points.rows());
  for (Index at = 0; at < std::ssize(rows); ++at)
    all[at / points.rows()].push_back({distances[at], distances[at], rows[at]});
  return all;
}

struct MetricCase {
  Matrix points;
  IndexOptions options;
};

// The metrics that embed their rows, and columns of codes. Only the CPU takes Minkowski's.
inline std::vector<MetricCase> embedded_metrics(Dtype dtype, const Device& device) {
  Random random(5);
  const Matrix directions = clumps(600, 3, dtype, random);
  for (const Index row : {7, 8, 300}) directions.copy_from(generated(1, 3, dtype, [] { return 0; }), {.at = row});
  std::vector<MetricCase> cases = {
      {directions, {.metric = Metric::cosine}},
      {clumps(600, 2, Dtype::float64, random), {.metric = Metric::haversine, .degrees = true}},
      {clumps(600, 3, dtype, random), {.metric = Metric::sqeuclidean}}};
  if (!device.is_cpu() && !device.info().is_gpu) return {cases[0], cases[2]};
  const Matrix coded = clumps(600, 3, Dtype::float64, random);
  for (Index row = 0; row < coded.rows(); ++row) coded.values<double>()[3 * row] = static_cast<double>(random.below(3));
  cases.push_back({coded.to(dtype), {.code_columns = {0}}});
  cases.push_back({clumps(600, 40, dtype, random), {.algorithm = NeighborAlgorithm::kd_tree}});
  cases.push_back({clumps(600, 3, dtype, random), {.metric = Metric::mahalanobis}});
  if (device.is_cpu()) cases.push_back({clumps(600, 3, dtype, random), {.metric = Metric::minkowski, .p = 3}});
  return cases;
}

}  // namespace tandem
