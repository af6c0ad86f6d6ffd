#pragma once

// The one driver for networks, on tables and on images, in one process or many.

#include "model/train/problem.h"
#include "tandem/model/train_options.h"

namespace tandem {

// The first half of train_network(). compare_training() calls it, and then steps the solver itself.
TrainingProblem set_up_training(const Features& features, const Table& targets, const TrainOptions& options);

// Trains as train() does, but leaves it to the caller to warn of an unfinished run.
Training train_network(const Features& features, const Table& targets, const TrainOptions& options);
// Warns if the run ended far from done, unless it is a partial fit.
void warn_if_unfinished(const Summary& summary, const TrainOptions& options);

}  // namespace tandem
