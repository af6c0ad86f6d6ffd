#pragma once

// The two simple models that the default training measures itself against.

#include "model/train/pack/held_out_loss.h"

namespace tandem {

// The outputs that fit the rows best without looking at their inputs.
std::vector<double> constant_outputs(const HostRows& rows, const RowLoss& loss);
HeldOutputs held_out_constant(const FoldedRows& rows);

// Ridge or logistic regression, with the penalty that held-out rows prefer.
struct LinearModel {
  std::vector<Network> networks;  // On the CPU. Each had some of the folds held out.
  HeldOutputs outputs;
  double ridge = 0;  // The penalty times the rows.
  double training_loss = 0, loss = HUGE_VAL;
};

// `poll` is called between fits, and may throw.
LinearModel fit_linear(const FoldedRows& rows, const HeldOutLoss& loss, const std::function<void()>& poll);

}  // namespace tandem
