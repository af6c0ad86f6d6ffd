#pragma once

#include "model/train/solver.h"

namespace tandem {

// What train() would minimise. The network has its first member's start weights.
struct Problem {
  const Solver& solver;
  NetworkObjective& objective;
  Network network;
  Loss loss;
  double input_size;  // About that of the largest input, and at least 1.
};

// Prepares all that train() would, and calls `use` instead of training.
void with_problem(const Examples& examples, const TrainOptions& options,
                  const std::function<void(const Problem&)>& use);

}  // namespace tandem
