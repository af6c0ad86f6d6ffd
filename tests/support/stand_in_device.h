#pragma once

#include "device/device.h"

namespace tandem {

// The CUDA or OpenCL `device`, described as having a display's watchdog and so slow that a launch may hold only that
// many arithmetic operations. It counts as other hardware, so matrices are copied to and from it.
inline Device with_watchdog(const Device& device, double operations_per_launch) {
  const DeviceInfo& info = device.info();
  FoundDevice found = discover(info.kind).devices.at(info.index);
  found.info.has_watchdog = true;
  found.info.float32_rate = found.info.float64_rate = 100 * operations_per_launch;
  static auto& kept = *new std::vector<std::unique_ptr<Hardware>>;  // Hardware lasts for the life of the process.
  kept.push_back(std::make_unique<Hardware>(std::move(found)));
  return DeviceState{kept.back().get()}.to_handle();
}

}  // namespace tandem
