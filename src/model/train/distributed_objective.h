#pragma once

#include "model/train/problem.h"

namespace tandem {

// Solves a problem whose rows are split among ranks, devices or both. Every rank calls it and gets the solution, though
// only the first gets the solver's memory.
//
// The solver runs on the first rank alone, and sees one objective that sums over all the shards. The other ranks serve
// its requests. Ranks that each ran a solver would have to agree on every clock, signal and rounding.
Solution solve_distributed(const TrainingProblem& problem);

}  // namespace tandem
