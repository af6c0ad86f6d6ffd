#include "tandem/model/internal/compute.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "core/fail.h"
#include "device/choice.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

// Throws unless a member of the tuned `device` has the kind of launch that its tuning sizes.
void require_launches(const Device& device) {
  const auto has = [members = device.members()](DeviceKind kind) {
    return std::ranges::any_of(members, [&](const Device& member) { return member.info().kind == kind; });
  };
  if (has(DeviceKind::cuda)) return;
  if (device.tuning().iterations_per_launch) {
    fail<OptionError>("the iterations per launch are for CUDA's graphs, but the device is {}", to_string(device));
  }
  if (!has(DeviceKind::opencl))
    fail<OptionError>("the sizes of launches are for CUDA and OpenCL, but the device is cpu");
}

}  // namespace

Device open_device(const ComputeOptions& options, Dtype dtype, double operations, std::size_t bytes) {
  if (!is_real(dtype)) fail<OptionError>("the dtype must be float32 or float64, not {}", to_string(dtype));
  if (options.tf32 && dtype != Dtype::float32) fail<OptionError>("tf32 is for float32, not float64");
  // Asking for TF32 or for sizes of launches is asking for a GPU, however small the job.
  const bool is_tuned = options.tuning != Tuning();
  if (options.tf32 || is_tuned) operations = std::numeric_limits<double>::max();
  Device device = choose_device_in_turn(options.device, {dtype, operations, bytes}, options.cluster.local_rank());
  // A new handle is another home, to which matrices would be copied.
  if (is_tuned) {
    device = device.with_tuning(options.tuning);
    require_launches(device);
  }
  if (options.memory_limit) device = device.with_memory_limit(*options.memory_limit);
  return options.tf32 ? device.with_tf32() : device;
}

}  // namespace tandem
