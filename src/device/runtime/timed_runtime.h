#pragma once

#include "device/runtime/runtime.h"

namespace tandem {

// The same runtime, but while there is a profile it adds all work to that. `device` is its name.
std::unique_ptr<Runtime> with_timing(std::unique_ptr<Runtime> runtime, std::string device);

}  // namespace tandem
