#pragma once

#include "nn/held_rows.h"

namespace tandem {

// The rows of LeastSquaresObjective's A for a dense network: one for each output of the data's rows from `first` on.
void fill_factor(StagedNetwork& network, const Matrix& weights, const HeldRows& inputs, const HeldRows& targets,
                 const RowLoss& loss, Index first, const Matrix& block);

}  // namespace tandem
