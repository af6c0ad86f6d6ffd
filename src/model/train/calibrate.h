#pragma once

// The last step of a training: the model learns where its rows lay, and how large its errors are.

#include "model/error_bars/fit_error_bars.h"
#include "model/model.h"
#include "model/train/problem.h"

namespace tandem {

// Gives the model its domain and, if it is a regression, its error bars, or else the reason why it has none. `held` is
// scaled by the model's preprocessor, may be empty, and is read only on the first rank. It is collective.
void calibrate_model(ModelState& model, const TrainingProblem& problem, const HeldPredictions& held);

// The same for a model that a named solver trained, by the problem's validation rows.
void calibrate_on_validation(ModelState& model, const TrainingProblem& problem);

}  // namespace tandem
