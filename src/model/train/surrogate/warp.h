#pragma once

// The scalings of a surrogate's inputs and targets, with logarithms where they make the function easier.

#include "model/train/surrogate/lengths.h"
#include "tandem/model/scaling.h"

namespace tandem {

struct Warp {
  // Standardises `raw`. `logs` says which inputs, and then which targets, give their logarithm.
  Warp(const Samples& raw, const std::vector<bool>& logs);

  Samples operator()(const Samples& raw) const;
  Matrix in_own_units(const Matrix& outputs) const;

  std::vector<bool> logs;
  Scaling inputs, targets;
};

// What Gaussian units make of a few rows under one warp.
struct Probe {
  Warp warp;
  std::vector<LengthFit> fits;  // One for each of target_groups().
  double error;                 // On rows that are left out, in their own units over the targets' deviations.
};

// A few targets are each a group, with lengths of its own, and many are one. A group is a mix that picks its targets.
std::vector<Matrix> target_groups(Index targets);

// These find lengths on the first `rows` of `raw`, and keep a logarithm only where rows that are left out clearly prefer it.

// Tries the logarithms of all positive inputs together, and of all positive targets.
Probe first_probe(const Samples& raw, Index rows, const ShouldContinue& should_continue);
// Tries each column alone, while that is affordable and still gains.
Probe choose_single_logarithms(const Samples& raw, Index rows, Probe best, const ShouldContinue& should_continue);
// Keeps the logarithms, and goes on from the lengths.
Probe probe_again(const Samples& raw, Index rows, const Probe& start, const ShouldContinue& should_continue);

}  // namespace tandem
