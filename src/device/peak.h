#pragma once

#include "tandem/device/device.h"

namespace tandem {

// The float32 operations a second that the device reaches with nothing but multiply-adds, tensor cores apart.
// It is measured in about a tenth of a second.
double measure_peak(const Device& device);

}  // namespace tandem
