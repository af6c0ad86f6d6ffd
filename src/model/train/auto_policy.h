#pragma once

#include "model/train/dataset.h"

namespace tandem {

// The options with the defaults of images and of a partial fit, which do not depend on the data.
TrainOptions with_defaults_of_kind(TrainOptions options);
// The options with the layers, solver, penalty and stopping filled in. docs/training.md states the rules.
// The examples include those to be held out, and have their categories encoded.
TrainOptions with_defaults(TrainOptions options, const Dataset& examples, const Preprocessor& preprocessor);
// The layers that such options describe.
std::string network_text(const TrainOptions& options, Index outputs);

}  // namespace tandem
