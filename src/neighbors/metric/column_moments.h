#pragma once

// The ranges and covariance of the points' columns, and a sample. Every call is collective. Sums are taken in fixed point,
// so no bit depends on the threads, the ranks or the order of the rows.

#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/core/progress.h"
#include "tandem/matrix/rows.h"

namespace tandem {

class ColumnMoments {
 public:
  // Finds the ranges. Throws DataError for NaN and infinity. The arguments must outlive this object.
  ColumnMoments(const RowSource& points, const Cluster& cluster, const ProgressCallback& progress);

  Index rows() const { return rows_; }  // Of all ranks.
  double low(Index col) const { return lows_[col]; }
  double high(Index col) const { return highs_[col]; }
  // A power of two above the column's range. Variances are in this unit, so that they neither overflow nor vanish.
  double unit(Index col) const { return units_[col]; }

  // Up to 63 distinct rows at random. They are chosen by the hash of their values in `columns`, and not by their order.
  std::vector<std::vector<double>> sample(const std::vector<Index>& columns) const;
  // Both divide by rows() - 1. The covariance is [cols][cols].
  std::vector<double> variances();
  std::vector<double> covariance();

 private:
  const std::vector<double>& means_in_units();
  // Sums term(row, line, col) over the rows, which are given in units, less `centre`. The result is [lines][cols].
  // With several lines, only the lower triangle is summed.
  template <class Term>
  std::vector<double> sum_terms(const std::vector<double>& centre, Index lines, const Term& term) const;

  const RowSource& points_;
  const Cluster& cluster_;
  const ProgressCallback& progress_;
  Index rows_;
  std::vector<double> lows_, highs_, units_;
  std::vector<double> means_in_units_;  // Counted from `lows_`. Empty until they are needed.
};

}  // namespace tandem
