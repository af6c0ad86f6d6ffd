#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tandem/device/device.h"

namespace tandem {

// What a job asks of a device.
struct Demand {
  Dtype dtype = Dtype::float32;
  double operations = 0;
  std::size_t bytes = 0;  // Those that must be on the device all at once.
};

// choose_device() for one of several processes on a machine, which take turns among GPUs that have no number.
Device choose_device_in_turn(std::string_view name, const Demand& demand, int turn);

// Starts a CUDA or OpenCL device and runs a kernel on it. Returns why that failed, or nothing.
std::string trial_failure(const Device& device);

}  // namespace tandem
