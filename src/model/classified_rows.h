#pragma once

// A classifier's answers beside the truth, in one form for networks, neighbours and held-out rows.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tandem/model/preprocessor.h"
#include "tandem/model/scores.h"

namespace tandem {

// Labels are positions in ClassifiedRows::names, and each list rises.
struct ClassifiedRow {
  // If labels exclude each other, each list has one; or none, for an unknown label or a row without neighbours.
  std::span<const Index> truth, predicted;
  // A label that is not listed has the probability 0.
  std::span<const Index> labels;
  std::span<const double> probabilities;

  double probability_of(Index label) const;
};

using ClassifiedRowVisitor = std::function<void(const ClassifiedRow&)>;

// Rows that are classified as they are visited, since a probability for each row and label may not fit in memory.
struct ClassifiedRows {
  explicit ClassifiedRows(const Preprocessor& preprocessor);

  std::vector<std::string> names;  // The labels, or a multi-label classifier's targets.
  bool is_multilabel;
  std::vector<Index> frequencies;  // For each label, the rows that have it.
  std::function<void(const ClassifiedRowVisitor&)> for_each;
};

// Visits rows that have a probability for each label, and a 0 or 1 for each in `truth` and `predicted`. All are float64.
void visit_indicated_rows(const Matrix& truth, const Matrix& predicted, const Matrix& probabilities,
                          const ClassifiedRowVisitor& visit);
// Adds the count of ones in each column of a float64 matrix.
void count_ones(const Matrix& truth, std::vector<Index>& frequencies);

ClassifiedRows classified_rows(const Preprocessor& preprocessor, const HeldOutRows& rows);

}  // namespace tandem
