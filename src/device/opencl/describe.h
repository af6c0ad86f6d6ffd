#pragma once

#include "device/opencl/loader.h"
#include "device/runtime/runtime.h"

namespace tandem {

// The device's specifications, and what keeps it from running Tandem's kernels, if anything. `open` is left empty.
FoundDevice describe_opencl_device(const OpenClLoader& cl, cl_device_id device, int index);

}  // namespace tandem
