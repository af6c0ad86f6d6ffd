#include "device/opencl/describe.h"

namespace tandem {
namespace {

constexpr cl_uint nvidia = 0x10de, amd = 0x1002, intel = 0x8086;

// From the extension cl_nv_device_attribute_query.
constexpr cl_device_info nvidia_major = 0x4000, nvidia_minor = 0x4001, nvidia_has_timeout = 0x4005;

struct ComputeUnit {
  double lanes;          // Multiply-adds in a cycle, in float32.
  double float64_ratio;  // How many times slower float64 is.
};

// OpenCL reports neither figure of a compute unit, so each maker's typical ones stand in. Only GPUs for data centres
// have fast float64.
ComputeUnit typical_unit(const OpenClLoader& cl, cl_device_id device, const std::string& name) {
  switch (cl.device_value<cl_uint>(device, CL_DEVICE_VENDOR_ID)) {
    case nvidia: {
      const auto major = cl.device_value<cl_uint>(device, nvidia_major);
      const bool is_for_data_centres = major >= 6 && major <= 10 && cl.device_value<cl_uint>(device, nvidia_minor) == 0;
      return {128, is_for_data_centres ? 2.0 : 64.0};
    }
    case amd: return {64, name.starts_with("gfx9") ? 4.0 : 16.0};
    case intel: return {8, 4};
    default: return {32, 16};
  }
}

std::string why_unusable(const OpenClLoader& cl, cl_device_id device) {
  const std::string version = cl.device_text(device, CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    return fmt::format("its driver offers {}, and Tandem needs 1.2", version.substr(0, 10));
  }
  if (cl.device_value<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == 0) return "its driver has no compiler";
  return {};
}

}  // namespace

FoundDevice describe_opencl_device(const OpenClLoader& cl, cl_device_id device, int index) {
  const auto type = cl.device_value<cl_device_type>(device, CL_DEVICE_TYPE);
  DeviceInfo info{
      .kind = DeviceKind::opencl,
      .index = index,
      .name = cl.device_text(device, CL_DEVICE_NAME),
      .is_gpu = (type & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) == CL_DEVICE_TYPE_GPU,
      .memory_bytes = cl.device_value<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
      .largest_allocation_bytes = cl.device_value<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .local_memory_bytes = cl.device_value<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE),
      .compute_units = cl.device_value<int>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .clock_mhz = cl.device_value<int>(device, CL_DEVICE_MAX_CLOCK_FREQUENCY),
      .float64 = cl.device_value<cl_device_fp_config>(device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
  };
  info.is_integrated = info.is_gpu && cl.device_value<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  // Only NVIDIA's driver says whether there is a watchdog, so any other GPU is taken to have one.
  const bool is_nvidia = cl.device_value<cl_uint>(device, CL_DEVICE_VENDOR_ID) == nvidia;
  info.has_watchdog = info.is_gpu && (!is_nvidia || cl.device_value<cl_bool>(device, nvidia_has_timeout) != 0);

  const ComputeUnit unit = typical_unit(cl, device, info.name);
  const double hertz = 1e6 * (info.clock_mhz > 0 ? info.clock_mhz : 1000);
  info.float32_rate = 2 * unit.lanes * info.compute_units * hertz;
  info.float64_rate = info.float64 ? info.float32_rate / unit.float64_ratio : 0;
  return {.info = info, .why_unusable = why_unusable(cl, device)};
}

}  // namespace tandem
