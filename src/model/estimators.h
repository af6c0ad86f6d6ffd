#pragma once

#include "model/state.h"

namespace tandem {

// On the CPU: the neighbours' means or shares of the vote in float64 or, with `picks_class`, the winner in int64.
Matrix neighbor_outputs(const ModelState& model, const Table& features, bool picks_class,
                        const ProgressCallback& progress);

// Throws DataError for float32 features if their rounding exceeds the whole spread of a column in training.
void require_enough_digits(const Preprocessor& preprocessor, Dtype given);

}  // namespace tandem
