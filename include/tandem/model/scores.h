#pragma once

#include <optional>
#include <vector>

#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

// How well a model predicts some examples.
struct Score {
  Index rows = 0;
  // The rows with no neighbour within a knn model's radius. They count as wrong labels, and are left out of r2 and rmse.
  Index rows_without_neighbors = 0;

  // For a classifier.
  std::optional<double> accuracy = {};
  Index unknown_labels = 0;  // The rows whose label the model has never seen. They count as wrong.

  // For a regressor.
  std::optional<double> r2 = {};    // The coefficient of determination, averaged over the targets.
  std::optional<double> rmse = {};  // The root mean square error over all targets, in their own units.
};

// How well the default training predicted rows that it had held out, beside two simple models on the same rows.
// Each figure is R squared for a regressor and the log loss for a classifier, weighted as the rows were.
struct HeldOutScore {
  double score = 0;
  double constant = 0;  // Of the other rows' mean, or of their shares of each label.
  double linear = 0;    // Of ridge or logistic regression.
};

// The held-out rows behind a HeldOutScore: all the rows of a small table, or a sample.
struct HeldOutRows {
  // Both are float64, on the CPU. For a regressor they hold the targets in their own units. For a classifier they have
  // a column for each label: 1 or 0 in `truth`, and the probability in `predicted`.
  Matrix truth, predicted;
  bool beats_constant = false;  // Whether the model's gain over the constant is more than chance would give.
};

}  // namespace TANDEM_PUBLIC tandem
