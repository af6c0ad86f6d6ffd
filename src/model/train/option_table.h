#pragma once

#include "tandem/model/train.h"

namespace tandem {

// Throws OptionError for options that are at odds with each other. Those that concern the solver are checked by Solver,
// once `auto` has chosen.
void check_options(const TrainOptions& options);

}  // namespace tandem
