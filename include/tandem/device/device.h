#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

enum class DeviceKind { cpu, cuda, opencl };

std::string_view to_string(DeviceKind kind);

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;        // Among the devices of its kind.
  std::string name;     // The maker's name for it.
  bool is_gpu = false;  // An OpenCL device may be a CPU or an FPGA.
  int compute_units = 0;
  int clock_mhz = 0;  // 0 if the system does not say.
  std::size_t memory_bytes = 0;
  std::size_t largest_allocation_bytes = 0;
  std::size_t local_memory_bytes = 0;  // Per group of work-items; 0 for the CPU.
  bool float64 = true;
  bool is_integrated = false;  // A GPU that shares the CPU's memory.
  bool has_watchdog = false;   // The driver may kill a long kernel, to keep a display alive.
  // Arithmetic operations a second, estimated from the specifications and never measured.
  double float32_rate = 0, float64_rate = 0;

  double peak_rate(Dtype dtype) const { return dtype == Dtype::float64 ? float64_rate : float32_rate; }
};

// How a network's work is cut into launches, for those who would choose. It changes results only by rounding, and means
// nothing on the CPU.
struct Tuning {
  std::optional<Index> group_size = {};             // 64, 128 or 256 work-items, for a dense network's fused kernels.
  std::optional<Index> rows_per_launch = {};        // At most; by default, all that fit.
  std::optional<Index> iterations_per_launch = {};  // Those in a CUDA graph: 10. With 1 there is no graph.

  bool operator==(const Tuning&) const = default;
};

// Where matrices live and work runs. A Device is a cheap handle; the device starts on first use.
class Device {
 public:
  // The CPU.
  Device();
  // "cpu", "cuda", "cuda:1", "opencl" (the first GPU, else the first device) or "opencl:0".
  // Throws DeviceError, with the remedy, if there is no such device.
  // A list such as "cuda:0,cuda:1" stands for its first member, except to searches and train(), which use them all.
  explicit Device(std::string_view name);

  const DeviceInfo& info() const;
  bool is_cpu() const { return info().kind == DeviceKind::cpu; }

  // Those of a list, or this one alone. The four calls below apply to each.
  std::vector<Device> members() const;

  // The same device with a budget of its own. Matrices made through the new handle, and the work space
  // of operations on them, count against it as well as against this handle's budget.
  Device with_memory_limit(std::size_t bytes) const;
  // The same, for the size of any single allocation.
  Device with_allocation_limit(std::size_t bytes) const;
  // The same device, with float32 matrix products allowed to round their inputs to 11 significant bits.
  // Needs CUDA compute capability 8.0. Searches are exact regardless.
  Device with_tf32() const;
  Device with_tuning(const Tuning& tuning) const;

  bool tf32() const;
  const Tuning& tuning() const;
  std::size_t memory_limit() const;
  std::size_t memory_in_use() const;
  // The size of the largest allocation that the budget allows now.
  std::size_t largest_allocation() const;

  // Operations on a GPU return once they are queued. This waits for them.
  void synchronize() const;

  // Whether both are the same hardware, whatever their budgets.
  friend bool operator==(const Device& a, const Device& b) { return &a.info() == &b.info(); }

  struct State;
  explicit Device(std::shared_ptr<const State> state);

 private:
  friend const State& state_of(const Device& handle) { return *handle.state_; }

  std::shared_ptr<const State> state_;
};

// A name that Device's constructor accepts: "cpu", "cuda:0", "cpu,cuda:0".
std::string to_string(const Device& device);

// The CPU, then every CUDA device, then every OpenCL device.
std::vector<Device> devices();

// What is missing on this machine and how to get it, and why "auto" passes over a device, a sentence each.
// It starts each GPU to try it.
std::vector<std::string> device_notes();

// Like Device(name), but checks that the device has the precision and also accepts "auto". That is the first GPU that
// is faster than the CPU in that precision, or else the CPU. A GPU that fails or is full is passed over with a warning.
// A job stays on the CPU when its count of arithmetic `operations` is too small to repay starting a GPU.
Device choose_device(std::string_view name, Dtype dtype, double operations);

}  // namespace TANDEM_PUBLIC tandem
