#pragma once

#include "tandem/device/internal/device.h"
#include "tandem/model/compute.h"

namespace tandem {

// The device that `options` ask for, for a job in `dtype` of about that many `operations` and `bytes`.
inline Device open_device(const ComputeOptions& options, Dtype dtype, double operations, std::size_t bytes = 0) {
  return choose_device({options.device, dtype, options.tf32, options.memory_limit, options.tuning, operations, bytes,
                        options.cluster.local_rank()});
}

}  // namespace tandem
