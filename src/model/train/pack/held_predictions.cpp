#include "model/train/pack/held_predictions.h"

namespace tandem {

HeldPredictions held_predictions(const ModelState& model, const FoldedRows& rows, const HeldOutputs& outputs) {
  if (outputs.empty() || model.preprocessor.task != Task::regress) return {};
  HostRows scored = rows.on_host(rows.scored_in(0, std::ssize(rows.folds)));
  const Matrix predictions(scored.targets.rows(), scored.targets.cols(), outputs);
  for (double& value : predictions.values<double>()) value = to_scaled_target(value, model.loss);
  return {scored.inputs, scored.targets, predictions, std::move(scored.weights)};
}

}  // namespace tandem
