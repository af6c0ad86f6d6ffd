#pragma once

#include <algorithm>

#include "tandem/device/device.h"

namespace tandem {

// The most items, of that many arithmetic operations each, that one launch should take. It is at least 1.
// A display's watchdog kills a kernel after about two seconds, so a launch there gets 10 ms of work at the peak rate,
// which leaves room for a kernel that reaches a hundredth of it. Other devices have no limit.
inline Index items_per_launch(const Device& device, Dtype dtype, double operations_each) {
  constexpr Index unlimited = Index{1} << 60;  // With room to round it up.
  const DeviceInfo& info = device.info();
  if (!info.has_watchdog) return unlimited;
  return static_cast<Index>(std::clamp(0.01 * info.peak_rate(dtype) / operations_each, 1.0, double{unlimited}));
}

}  // namespace tandem
