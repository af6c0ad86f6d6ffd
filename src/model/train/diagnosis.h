#pragma once

// What the caller hears of a run that ended badly.

#include "tandem/model/train.h"

namespace tandem {

// Throws DivergenceError if the run diverged, or if it only moved away from random start weights.
void require_a_model(const Training& training, const TrainOptions& options);

// As train(), for a caller that judges the summary itself, or is on another thread than the one that started the work.
Training train_without_warning(const Examples& examples, const TrainOptions& options);
// Warns if the run ended far from done. A partial fit is expected to.
void warn_if_unfinished(const Summary& summary, const std::string& solver, const TrainOptions& options);

}  // namespace tandem
