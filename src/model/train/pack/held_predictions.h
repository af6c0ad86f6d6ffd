#pragma once

#include "model/error_bars/fit_error_bars.h"
#include "model/train/pack/held_out_loss.h"

namespace tandem {

// What a regression predicts for new rows, judged by its outputs for the scored rows. A classifier gets nothing.
HeldPredictions held_predictions(const FoldedRows& rows, const HeldOutputs& outputs);

}  // namespace tandem
