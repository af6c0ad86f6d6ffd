#pragma once

#include "tandem/device/device.h"

namespace tandem {

// Measures the float32 operations per second that the device reaches with nothing but multiply-adds, without tensor
// cores. It takes about a tenth of a second.
double measure_peak(const Device& device);

}  // namespace tandem
