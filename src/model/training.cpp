#include "tandem/model/training.h"

#include "core/fail.h"
#include "model/class_metrics.h"
#include "model/regression_metrics.h"
#include "tandem/model/internal/model.h"

namespace tandem {

Score score_of(const HeldOutRows& rows, const Model& model) {
  const Preprocessor& preprocessor = preprocessor_of(model);
  const auto& [truth, predicted, beats_constant] = rows;
  if (truth.empty() || truth.rows() != predicted.rows() || truth.cols() != preprocessor.outputs() ||
      predicted.cols() != truth.cols()) {
    fail<ShapeError>("the held-out rows are {} x {} and their predictions {} x {}, but the model has {} outputs",
                     truth.rows(), truth.cols(), predicted.rows(), predicted.cols(), preprocessor.outputs());
  }
  if (model.task() == Task::classify) return score_classes(classified_rows(preprocessor, rows));
  RegressionTally tally(Table(truth), {});
  tally.add(0, predicted);
  return tally.score();
}

}  // namespace tandem
