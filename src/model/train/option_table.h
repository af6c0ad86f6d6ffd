#pragma once

#include "tandem/model/train_options.h"

namespace tandem {

// Throws OptionError for an option that is out of range, or does not apply to this method, solver or kind of data.
void check_options(const TrainOptions& options);

bool takes_learning_rate(std::string_view solver);

}  // namespace tandem
