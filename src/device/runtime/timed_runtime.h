#pragma once

#include "device/runtime/runtime.h"

namespace tandem {

// Wraps `runtime` so that its commands and waits appear in the running profile, under the name `device`.
std::unique_ptr<Runtime> with_timing(std::unique_ptr<Runtime> runtime, std::string device);

}  // namespace tandem
