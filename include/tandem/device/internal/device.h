#pragma once

#include "tandem/device/device.h"

namespace tandem {

// What a job needs of a device, and what its user has asked for.
struct DeviceRequest {
  std::string_view name = "auto";
  Dtype dtype = Dtype::float32;
  bool tf32 = false;
  std::optional<std::size_t> memory_limit = {};
  Tuning tuning = {};

  double operations = 0;  // A rough count of the job's arithmetic.
  std::size_t bytes = 0;  // The memory that the job needs at once. "auto" passes over a GPU with less.
  int local_rank = 0;     // The ranks on a machine take different GPUs, round robin, unless the name has a number.
};

// Chooses by the rules of the public choose_device(), and applies the request's budget, precision and tuning.
Device choose_device(const DeviceRequest& request);

}  // namespace tandem
