#pragma once

#include "device/runtime.h"

namespace tandem {

Discovery discover_opencl();

}  // namespace tandem
