#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tandem/device/info.h"

namespace tandem {
struct DeviceState;
}

namespace TANDEM_PUBLIC tandem {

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

  // The devices of a list, or this device alone. The with_...() functions apply to every member.
  std::vector<Device> members() const;

  // A handle on the same device with a memory budget of its own. Matrices made through the new handle, and the work
  // space of operations on them, count against both the new budget and this handle's.
  Device with_memory_limit(std::size_t bytes) const;
  // A handle on the same device with a budget that limits the size of each allocation.
  Device with_allocation_limit(std::size_t bytes) const;
  // A handle whose float32 matrix products may round their inputs to 11 significant bits (TF32). Searches stay exact.
  // Throws DeviceError unless the device is a CUDA GPU of compute capability 8.0 or later.
  Device with_tf32() const;
  // A handle whose networks are launched as `tuning` says.
  Device with_tuning(const Tuning& tuning) const;

  bool tf32() const;
  const Tuning& tuning() const;
  // The size of this handle's budget in bytes, and how much of it is allocated.
  std::size_t memory_limit() const;
  std::size_t memory_in_use() const;
  // The size of the largest allocation that the budget allows now.
  std::size_t largest_allocation() const;

  // Waits for all the work queued on the device. Operations on a GPU return as soon as they are queued.
  void synchronize() const;

  // Whether two handles refer to the same hardware, whatever their budgets.
  friend bool operator==(const Device& a, const Device& b) { return &a.info() == &b.info(); }

 private:
  friend DeviceState;
  friend const DeviceState& state_of(const Device& handle) { return *handle.state_; }
  explicit Device(std::shared_ptr<const DeviceState> state) : state_(std::move(state)) {}

  std::shared_ptr<const DeviceState> state_;
};

// A name that Device's constructor accepts: "cpu", "cuda:0", "cpu,cuda:0".
std::string to_string(const Device& device);

// The CPU, then every CUDA device, then every OpenCL device.
std::vector<Device> devices();

// A sentence for each library or driver that this machine lacks, with the remedy, and for each device that "auto"
// passes over, with the reason. Each GPU is started and tried.
std::vector<std::string> device_notes();

// The device of that name, which must be able to compute in `dtype`. The name "auto" gives the first GPU that is faster
// than the CPU in `dtype`, or else the CPU; a GPU that fails or is full is passed over with a warning. "auto" also
// gives the CPU if the job's count of arithmetic `operations` is too small to repay starting a GPU.
Device choose_device(std::string_view name, Dtype dtype, double operations);

}  // namespace TANDEM_PUBLIC tandem
