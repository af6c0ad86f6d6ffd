#pragma once

#include "tandem/model/compute.h"

namespace tandem {

// "2G", "512MiB", "1.5gb" or a count of bytes.
std::size_t parse_memory_size(std::string_view text);

// The device, with its budget, for a job in `dtype` of about that many arithmetic `operations`.
// "auto" passes over a GPU that lacks room for the `bytes` that must be on it all at once.
Device open_device(const ComputeOptions& options, Dtype dtype, double operations, std::size_t bytes = 0);

}  // namespace tandem
