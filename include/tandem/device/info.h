#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

enum class DeviceKind { cpu, cuda, opencl };

constexpr std::string_view to_string(DeviceKind kind) {
  if (kind == DeviceKind::cpu) return "cpu";
  return kind == DeviceKind::cuda ? "cuda" : "opencl";
}

// The specifications of a device, as its driver reports them.
struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;               // Among the devices of its kind.
  std::string name;            // The maker's name for the device.
  bool is_gpu = false;         // An OpenCL device may be a CPU or an FPGA.
  bool is_integrated = false;  // A GPU that shares the CPU's memory.
  bool has_watchdog = false;   // The driver may kill a long kernel, to keep a display alive.

  std::size_t memory_bytes = 0;
  std::size_t largest_allocation_bytes = 0;
  std::size_t local_memory_bytes = 0;  // Per work-group; 0 for the CPU.

  int compute_units = 0;
  int clock_mhz = 0;    // 0 if the system does not say.
  bool float64 = true;  // Whether the device can compute in float64.
  // Arithmetic operations per second, estimated from the specifications and never measured.
  double float32_rate = 0, float64_rate = 0;

  double peak_rate(Dtype dtype) const { return dtype == Dtype::float64 ? float64_rate : float32_rate; }
};

// Overrides how a network's work is cut into kernel launches. Results change only by rounding. The CPU has no launches.
struct Tuning {
  std::optional<Index> group_size = {};             // 64, 128 or 256 work-items, for a dense network's fused kernels.
  std::optional<Index> rows_per_launch = {};        // An upper limit. By default a launch takes all the rows that fit.
  std::optional<Index> iterations_per_launch = {};  // The length of a CUDA graph, by default 10. With 1 there is none.

  bool operator==(const Tuning&) const = default;
};

}  // namespace TANDEM_PUBLIC tandem
