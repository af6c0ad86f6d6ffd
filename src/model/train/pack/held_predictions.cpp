#include "model/train/pack/held_predictions.h"

#include "model/model.h"

namespace tandem {

HeldPredictions held_predictions(const FoldedRows& rows, const HeldOutputs& outputs) {
  if (outputs.empty() || rows.preprocessor.task != Task::regress) return {};
  const std::vector<Index> held = rows.scored_in(0, std::ssize(rows.folds));
  HostRows scored = rows.inputs.empty() ? rows.targets_on_host(held) : rows.on_host(held);
  const Matrix predictions(scored.targets.rows(), scored.targets.cols(), outputs);
  for (double& value : predictions.values<double>()) value = to_scaled_target(value, rows.loss.kind);
  return {scored.inputs, scored.targets, predictions, std::move(scored.weights)};
}

}  // namespace tandem
