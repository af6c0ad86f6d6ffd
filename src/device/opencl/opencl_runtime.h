#pragma once

#include "device/runtime/runtime.h"

namespace tandem {

Discovery discover_opencl();

}  // namespace tandem
