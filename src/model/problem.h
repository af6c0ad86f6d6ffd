#pragma once

#include "model/solver.h"

namespace tandem {

// What train() would minimise. The network has its first member's start weights.
struct Problem {
  const Solver& solver;
  NetworkObjective& objective;
  Network network;
};

// Prepares all that train() would, and calls `use` instead of training.
void with_problem(const Examples& examples, const TrainOptions& options,
                  const std::function<void(const Problem&)>& use);

}  // namespace tandem
