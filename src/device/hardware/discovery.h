#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tandem/device/device.h"

namespace tandem {

struct Family {
  std::vector<Device> devices;
  std::string why_none;  // With the remedy.
};

// Asks the driver only on the first call for that kind.
const Family& family_of(DeviceKind kind);

// The device or list of that name. Where a name has no number, `turn` picks among the GPUs of its kind.
Device find_devices(std::string_view names, int turn);

}  // namespace tandem
