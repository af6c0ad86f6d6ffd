#pragma once

#include "model/model.h"
#include "model/train/pack/held_out_loss.h"

namespace tandem {

// Corrects error bars that were fitted to a blend's held-out `outputs` for the two ways in which those mislead: they come
// from one fold's networks and not from the mean of all, and they chose when the training stopped. It is collective.
void correct_error_bars(ModelState& model, const FoldedRows& rows, const HeldOutputs& outputs, const Cluster& cluster);

}  // namespace tandem
