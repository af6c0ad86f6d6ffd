#pragma once

#include "device/runtime/runtime.h"

namespace tandem {

// Asks the system or the driver for the devices of one kind. It starts none of them.
Discovery discover(DeviceKind kind);

}  // namespace tandem
