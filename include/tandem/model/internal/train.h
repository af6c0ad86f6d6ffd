#pragma once

#include "tandem/model/train.h"

namespace tandem {

// The solver that the options name or imply, or "auto" for the default training on a table.
std::string implied_solver(const TrainOptions& options);

// Whether the options resume a checkpoint from when identifiers were features. It is collective.
bool resumes_with_identifiers(const TrainOptions& options);

}  // namespace tandem
