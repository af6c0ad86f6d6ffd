#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

// How many of the rows that have a label were given it.
struct Recall {
  std::string label;  // For a multi-label classifier, the target's name.
  Index rows = 0;     // Those that have the label.
  double recall = 0;
};

// How well a model predicts some examples. Every row counts once.
struct Score {
  Index rows = 0;
  // The rows with no neighbour within a knn model's radius. They count as wrong labels, and are left out of r2 and rmse.
  Index rows_without_neighbors = 0;

  // For a classifier. Of a multi-label classifier's rows, only those with every label right count as right.
  std::optional<double> accuracy = {};
  // The mean of -log(the true label's probability), where a probability is at least 2^-52. For a multi-label classifier
  // it is the sum of each label's.
  std::optional<double> log_loss = {};
  // The area under the ROC curve of the second of two labels, or else the mean over the labels of each against the
  // rest. Ties count half. A label that no row has, or that every row has, is left out. There may then be no AUC.
  std::optional<double> auc = {};
  std::vector<Recall> recalls = {};  // For each of the model's labels that some row has, in the model's order.
  // The rows whose label the model has never seen. They count as wrong, and their label has the probability 0.
  Index unknown_labels = 0;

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
