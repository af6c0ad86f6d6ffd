#include "tandem/model/compute.h"

#include <limits>

#include "core/fail.h"

namespace tandem {

Device open_device(const ComputeOptions& options, Dtype dtype, double operations) {
  if (!is_real(dtype)) fail<OptionError>("the dtype must be float32 or float64, not {}", to_string(dtype));
  if (options.tf32 && dtype != Dtype::float32) fail<OptionError>("tf32 is for float32, not float64");
  // Asking for TF32 is asking for a GPU, however small the job.
  if (options.tf32) operations = std::numeric_limits<double>::max();
  Device device = choose_device(options.device, dtype, operations);
  if (options.memory_limit) device = device.with_memory_limit(*options.memory_limit);
  return options.tf32 ? device.with_tf32() : device;
}

}  // namespace tandem
