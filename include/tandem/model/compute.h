#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "tandem/cluster/cluster.h"
#include "tandem/device/device.h"

namespace TANDEM_PUBLIC tandem {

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

}  // namespace TANDEM_PUBLIC tandem
