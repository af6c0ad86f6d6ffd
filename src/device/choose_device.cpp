// What `auto` takes. The devices' specifications decide, and then a GPU that fails or is full is passed over.

#include "device/choice.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "device/buffer.h"
#include "device/cuda/cuda_runtime.h"
#include "device/hardware/discovery.h"
#include "device/hardware/gpu.h"
#include "device/runtime/blas.h"
#include "tandem/core/internal/warning.h"
#include "tandem/core/threads.h"

namespace tandem {
namespace {

std::string passed_over(const Device& device, std::string_view reason) {
  return fmt::format("auto passes over {} ({}): {}", to_string(device), device.info().name, reason);
}

// Why the specifications rule out a device, or nothing.
std::string unsuitability(const Device& device, Dtype dtype) {
  const DeviceInfo& info = device.info();
  if (!info.is_gpu) return "it is no GPU";
  if (const std::string& lack = state_of(device).hardware->lack(); !lack.empty()) return lack;
  if (dtype == Dtype::float64 && !info.float64) return "it cannot compute in float64";
  // An integrated GPU shares the CPU's memory and power, and reaches less of its peak.
  const double margin = info.is_integrated ? 4 : 1;
  const DeviceInfo& cpu = Device().info();
  if (info.peak_rate(dtype) > margin * cpu.peak_rate(dtype) * thread_limit() / cpu.compute_units) return {};
  return fmt::format("in {} it would be no faster than the CPU's {} threads", to_string(dtype), thread_limit());
}

// Why a device that has started lacks room for a job, or nothing.
std::string lack_of_room(const Device& device, std::size_t bytes) {
  constexpr std::size_t work_space = 128 << 20;
  const std::size_t room = std::min(available_memory(device), gpu_of(device).free_memory());
  if (room >= bytes + work_space) return {};
  return fmt::format("it has room for {}, but the work needs {}", describe_bytes(room),
                     describe_bytes(bytes + work_space));
}

// Tries GPUs one after another. NVIDIA's appear under CUDA and again under OpenCL, which cannot tell that one is full.
class Trials {
 public:
  explicit Trials(std::size_t bytes) : bytes_(bytes) {}

  bool is_known_to_be_taken(const Device& device) const {
    return device.info().kind == DeviceKind::opencl && taken_.contains(device.info().name);
  }

  // Returns why the device cannot do the job, or nothing.
  std::string obstacle(const Device& device) {
    std::string reason;
    try {
      reason = lack_of_room(device, bytes_);
    } catch (const Error& error) {
      reason = error.what();
    }
    if (reason.empty()) return trial_failure(device);
    if (device.info().kind == DeviceKind::cuda) taken_.insert(device.info().name);
    return reason;
  }

 private:
  std::size_t bytes_;
  std::set<std::string> taken_;  // The names of CUDA devices that are busy or full.
};

std::vector<std::string> notes_on_auto() {
  std::vector<std::string> notes;
  Trials trials(0);
  for (const Device& device : devices()) {
    if (device.is_cpu()) continue;
    std::string reason = unsuitability(device, Dtype::float32);
    if (reason.empty() && trials.is_known_to_be_taken(device)) reason = "CUDA finds it busy or full";
    if (reason.empty()) reason = trials.obstacle(device);
    if (reason.empty()) reason = unsuitability(device, Dtype::float64);
    if (!reason.empty()) notes.push_back(passed_over(device, reason) + (reason.ends_with('.') ? "" : "."));
  }
  return notes;
}

}  // namespace

std::string trial_failure(const Device& device) {
  Hardware& hardware = *state_of(device).hardware;
  if (hardware.has_passed_trial) return {};
  try {
    Program program("device/peak.cl", Dtype::float32);
    const Kernel kernel = hardware.gpu().kernel(program.define("CHAINS", 1).define("STEPS", 1), "multiply_add");
    const Buffer out(device, group_size * sizeof(float), "a trial of the device");
    kernel(grid_of_items(group_size), 0.5, DevicePointer{out.allocation()});
    device.synchronize();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    return std::string(message.substr(0, message.find('\n')));  // A compiler's log may follow.
  }
  hardware.has_passed_trial = true;
  return {};
}

Device choose_device(std::string_view name, Dtype dtype, double operations) {
  return choose_device_in_turn(name, {dtype, operations}, 0);
}

Device choose_device_in_turn(std::string_view name, const Demand& demand, int turn) {
  if (name != "auto") {
    Device device = find_devices(name, turn);
    for (const Device& member : device.members()) require_precision(member, demand.dtype);
    return device;
  }
  // Starting a GPU takes about half a second, in which a core does about this much.
  constexpr double operations_per_core = 1e10;
  if (demand.operations < operations_per_core * thread_limit() || are_drivers_inherited()) return {};

  Trials trials(demand.bytes);
  for (const DeviceKind kind : {DeviceKind::cuda, DeviceKind::opencl}) {
    std::vector<Device> gpus = family_of(kind).devices;
    std::erase_if(gpus, [&](const Device& device) {
      return !unsuitability(device, demand.dtype).empty() || trials.is_known_to_be_taken(device);
    });
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      const Device& gpu = gpus[(turn + i) % gpus.size()];
      const std::string obstacle = trials.obstacle(gpu);
      if (obstacle.empty()) return gpu;
      warn({Warning::Kind::machine, passed_over(gpu, obstacle)});
    }
  }
  return {};
}

std::vector<std::string> device_notes() {
  std::vector<std::string> notes = {family_of(DeviceKind::cuda).why_none, family_of(DeviceKind::opencl).why_none};
  std::ranges::move(notes_on_auto(), std::back_inserter(notes));
  std::ranges::move(notes_on_cuda_libraries(), std::back_inserter(notes));
  if (Blas::find() == nullptr) {
    notes.emplace_back(
        "OpenBLAS was not found, or a ulimit leaves it no room, so large products on the CPU use the built-in kernel. "
        "Debian's package is libopenblas0-pthread.");
  }
  std::erase(notes, "");
  return notes;
}

}  // namespace tandem
