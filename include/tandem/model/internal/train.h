#pragma once

#include "tandem/model/train.h"

namespace tandem {

// Whether the options resume a checkpoint from when identifiers were features. It is collective.
bool resumes_with_identifiers(const TrainOptions& options);

}  // namespace tandem
