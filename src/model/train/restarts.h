#pragma once

// Restarts and ensembles: several networks from different start weights, of which the best are kept.

#include "model/train/problem.h"

namespace tandem {

// Whether the caller stopped the run.
bool was_cancelled(const Summary& summary);
// Counts a run's iterations after those of the runs before it, so that all runs are one phase.
ProgressCallback progress_of_run(const ProgressCallback& progress, Index run, Index runs);

// A row for each network that the plan trains, on the network's device.
Matrix start_weights(const TrainingProblem& problem);

// Trains the networks one run after another.
Solution solve_in_turn(const TrainingProblem& problem, const Objectives& objectives);
// Gives each run to the next of the network's devices that is free.
Solution solve_in_parallel(const TrainingProblem& problem);

}  // namespace tandem
