#pragma once

// Errors and warnings for a training that ended badly, with a remedy in the terms of the user's options.

#include "tandem/model/train_options.h"

namespace tandem {

// Throws DivergenceError if the run diverged, or if its loss only rose from random start weights.
void require_not_diverged(const Summary& summary, const TrainOptions& options);
// Warns if the run ended far from done, unless it is a partial fit.
void warn_if_unfinished(const Summary& summary, const TrainOptions& options);

}  // namespace tandem
