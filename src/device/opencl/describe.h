#pragma once

#include <string>

#include "device/opencl/loader.h"
#include "tandem/device/device.h"

namespace tandem {

DeviceInfo describe_opencl_device(const OpenClLoader& cl, cl_device_id device, int index);

// What keeps the device from running Tandem's kernels, or nothing.
std::string lack_of_opencl_device(const OpenClLoader& cl, cl_device_id device);

}  // namespace tandem
