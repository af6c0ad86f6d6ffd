#pragma once

#include "tandem/core/internal/numbers.h"
#include "tandem/model/compute.h"

namespace tandem {

// The device, with its budget, for a job in `dtype` of about that many arithmetic `operations`.
// "auto" passes over a GPU that lacks room for the `bytes` that must be on it all at once.
Device open_device(const ComputeOptions& options, Dtype dtype, double operations, std::size_t bytes = 0);

}  // namespace tandem
