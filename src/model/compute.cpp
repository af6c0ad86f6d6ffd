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

std::size_t parse_memory_size(std::string_view text) {
  const std::size_t digits = std::min(text.size(), text.find_first_not_of("0123456789.eE+-"));
  double amount = parse_number(text.substr(0, digits)).value_or(0);
  std::string unit(text.substr(digits));
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  const std::size_t power = unit.empty() ? std::string::npos : std::string_view("KMGT").find(unit[0]);
  if (power != std::string::npos) {
    amount = std::ldexp(amount, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.substr(1) == "IB" ? 2 : 1);
  }
  if ((unit.empty() || unit == "B") && amount >= 1 && amount < 0x1p63) return static_cast<std::size_t>(amount);
  fail<OptionError>("'{}' is not a size, such as 512M or 2G", text);
}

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
