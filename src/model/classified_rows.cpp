#include "model/classified_rows.h"

#include <algorithm>
#include <numeric>

namespace tandem {
namespace {

std::span<double> values_in_row(const Matrix& matrix, Index row) {
  return matrix.values<double>().subspan(row * matrix.cols(), matrix.cols());
}

void find_ones(std::span<const double> indicators, std::vector<Index>& labels) {
  labels.clear();
  for (Index label = 0; label < std::ssize(indicators); ++label) {
    if (indicators[label] == 1) labels.push_back(label);
  }
}

// The labels that a model predicts from its probabilities, as a 0 or 1 for each.
Matrix indicated_answers(const Matrix& probabilities, bool is_multilabel) {
  Matrix answers = probabilities.create();
  for (Index row = 0; row < probabilities.rows(); ++row) {
    const std::span<const double> own = values_in_row(probabilities, row);
    const Index winner = std::ranges::max_element(own) - own.begin();
    for (Index label = 0; double& answer : values_in_row(answers, row)) {
      answer = (is_multilabel ? own[label] > 0.5 : label == winner) ? 1 : 0;
      ++label;
    }
  }
  return answers;
}

}  // namespace

double ClassifiedRow::probability_of(Index label) const {
  const auto found = std::ranges::lower_bound(labels, label);
  return found != labels.end() && *found == label ? probabilities[found - labels.begin()] : 0;
}

ClassifiedRows::ClassifiedRows(const Preprocessor& preprocessor)
    : names(preprocessor.is_multilabel() ? preprocessor.targets.names : preprocessor.labels),
      is_multilabel(preprocessor.is_multilabel()),
      frequencies(preprocessor.outputs()) {
  names.resize(frequencies.size());
  for (std::size_t i = 0; is_multilabel && i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::to_string(preprocessor.targets.positions[i]);
  }
}

void visit_indicated_rows(const Matrix& truth, const Matrix& predicted, const Matrix& probabilities,
                          const ClassifiedRowVisitor& visit) {
  std::vector<Index> all(probabilities.cols());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Index> true_labels;
  std::vector<Index> predicted_labels;
  for (Index row = 0; row < truth.rows(); ++row) {
    find_ones(values_in_row(truth, row), true_labels);
    find_ones(values_in_row(predicted, row), predicted_labels);
    visit({true_labels, predicted_labels, all, values_in_row(probabilities, row)});
  }
}

void count_ones(const Matrix& truth, std::vector<Index>& frequencies) {
  for (Index at = 0; const double value : truth.values<double>())
    frequencies[at++ % truth.cols()] += value == 1 ? 1 : 0;
}

ClassifiedRows classified_rows(const Preprocessor& preprocessor, const HeldOutRows& rows) {
  ClassifiedRows classified(preprocessor);
  count_ones(rows.truth, classified.frequencies);
  classified.for_each =
      [rows, answers = indicated_answers(rows.predicted, classified.is_multilabel)](const ClassifiedRowVisitor& visit) {
        visit_indicated_rows(rows.truth, answers, rows.predicted, visit);
      };
  return classified;
}

}  // namespace tandem
