#pragma once

#include "model/state.h"

namespace tandem {

// On the CPU: the neighbours' means or shares of the vote in float64 or, with `picks_class`, the winner in int64.
Matrix neighbor_outputs(const Model::State& model, const Table& features, bool picks_class,
                        const ProgressCallback& progress);

}  // namespace tandem
