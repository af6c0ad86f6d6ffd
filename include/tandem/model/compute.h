#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "tandem/cluster/cluster.h"
#include "tandem/device/device.h"

namespace TANDEM_PUBLIC tandem {

// Where a job runs, and in what precision.
struct ComputeOptions {
  std::string device = "auto";                   // A name that choose_device() accepts.
  std::optional<Dtype> dtype = {};               // Each job has its own default.
  bool tf32 = false;                             // See Device::with_tf32().
  std::optional<std::size_t> memory_limit = {};  // The device's budget, in bytes.
  Tuning tuning = {};
  // The ranks that share a training or an index. Ranks on one machine take different GPUs, unless `device` names one.
  Cluster cluster = {};
};

}  // namespace TANDEM_PUBLIC tandem
