#pragma once

#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"
#include "tandem/model/scores.h"

namespace tandem {

// The sums behind a regressor's score, over blocks of predictions. The constructor and score() are collective.
class RegressionTally {
 public:
  RegressionTally(Table targets, Cluster cluster);

  // Adds the float64 predictions for the rows from `first_row` on. A row without a prediction has NaN.
  void add(Index first_row, const Matrix& predicted);
  // It has no r2 and no rmse if no row has a prediction.
  Score score() const;

 private:
  Table targets_;
  Cluster cluster_;
  // For each target: its mean, and the sums of the squared errors, of the squares about the mean, and of the
  // differences from the mean.
  std::vector<double> means_, errors_, variations_, shifts_;
  Index unanswered_cells_ = 0;
};

}  // namespace tandem
