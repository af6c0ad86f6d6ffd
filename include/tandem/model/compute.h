#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "tandem/cluster/cluster.h"
#include "tandem/device/device.h"

namespace tandem {

// Where a job runs, and in what precision.
struct ComputeOptions {
  std::string device = "auto";
  std::optional<Dtype> dtype = {};  // Each job has its own default.
  bool tf32 = false;
  std::optional<std::size_t> memory_limit = {};  // In bytes.
  Tuning tuning = {};
  // For training and for building an index. Ranks on one machine take different GPUs, unless the name has a number.
  Cluster cluster = {};
};

// "2G", "512MiB", "1.5gb" or a count of bytes.
std::size_t parse_memory_size(std::string_view text);

// The device, with its budget, for a job in `dtype` of about that many arithmetic `operations`.
// "auto" passes over a GPU that lacks room for the `bytes` that must be on it all at once.
Device open_device(const ComputeOptions& options, Dtype dtype, double operations, std::size_t bytes = 0);

}  // namespace tandem
