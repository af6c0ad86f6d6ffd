#pragma once

// The plain search that every other is compared with.

#include <cmath>

#include "support/testing.h"
#include "tandem/neighbors/types.h"

namespace tandem {

struct Hit {
  double key, distance;
  Index row;
};
using Ranking = std::vector<Hit>;

// All rows for each query, nearest first. Keys are made in the precision and order that Tandem promises.
template <class T>
std::vector<Ranking> rank_all(const Matrix& points, const Matrix& queries, const IndexOptions& options,
                              bool exclude_own_row) {
  const std::vector<T> p = points.to_vector<T>();
  const std::vector<T> q = queries.to_vector<T>();
  std::vector<Ranking> all(queries.rows());
  for (Index query = 0; query < queries.rows(); ++query) {
    for (Index row = 0; row < points.rows(); ++row) {
      T key = 0;
      for (Index col = 0; col < points.cols(); ++col) {
        T gap = std::abs(q[query * points.cols() + col] - p[row * points.cols() + col]);
        if (!options.box.empty() && options.box[col] > 0) gap = std::min(gap, static_cast<T>(options.box[col]) - gap);
        if (options.metric == Metric::euclidean) key = std::fma(gap, gap, key);
        if (options.metric == Metric::manhattan) key += gap;
        if (options.metric == Metric::chebyshev) key = std::max(key, gap);
      }
      if (!exclude_own_row || row != query) {
        all[query].push_back({key, options.metric == Metric::euclidean ? std::sqrt(key) : key, row});
      }
    }
    std::ranges::stable_sort(all[query], {}, &Hit::key);
  }
  return all;
}

inline Matrix generated(Index rows, Index cols, Dtype dtype, const std::function<double()>& next) {
  Matrix matrix(rows, cols, dtype);
  matrix.generate([&](Index, Index) { return next(); });
  return matrix;
}

inline void expect_nearest(const Neighbors& found, const std::vector<Ranking>& expected, double radius) {
  std::vector<Index> rows;
  std::vector<double> distances;
  for (const Ranking& ranking : expected) {
    for (Index rank = 0; rank < found.indices.cols(); ++rank) {
      const bool exists = rank < std::ssize(ranking) && ranking[rank].distance <= radius;
      rows.push_back(exists ? ranking[rank].row : -1);
      distances.push_back(exists ? ranking[rank].distance : HUGE_VAL);
    }
  }
  EXPECT_EQ(found.indices.to_vector<Index>(), rows);
  EXPECT_EQ(found.distances.to_vector<double>(), distances);
}

}  // namespace tandem
