#pragma once

#include <string>

#include "device/opencl/loader.h"
#include "tandem/device/info.h"

namespace tandem {

DeviceInfo describe_opencl_device(const OpenClLoader& cl, cl_device_id device, int index);

// What keeps the device from running Tandem's kernels, or an empty string.
std::string why_opencl_device_is_unusable(const OpenClLoader& cl, cl_device_id device);

}  // namespace tandem
