#pragma once

#include <optional>

#include "options/train_arguments.h"
#include "output/context.h"

namespace tandem::cli {

// Reads the training rows. It also completes `arguments.options` with all that comes from files or depends on them: the
// start model, the network's config file, the task, the rows' weights and the validation rows.
Examples read_examples(TrainArguments& arguments, const Context& context);

// Reads the rows of --test, if it was given, and throws now what scoring them would throw after the training.
std::optional<Examples> read_test(const TrainArguments& arguments, const Examples& examples, const Context& context);

}  // namespace tandem::cli
