// Finds the devices of each kind, once, and only when that kind is asked for.

#include "device/hardware/discovery.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <ranges>

#include "core/cgroup.h"
#include "core/fail.h"
#include "core/threads.h"
#include "device/cuda/cuda_runtime.h"
#include "device/device.h"
#include "device/opencl/opencl_runtime.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

std::atomic<bool> has_inherited_drivers = false;

// Never freed: matrices in static objects may outlive any destructor, and drivers unload in no set order.
const Family& adopt(Discovery discovery) {
  auto* family = new Family{{}, std::move(discovery.why_none)};
  for (FoundDevice& found : discovery.devices) {
    if (found.open) pthread_atfork(nullptr, nullptr, [] { has_inherited_drivers = true; });
    family->devices.emplace_back(std::make_shared<const Device::State>(Device::State{new Hardware(std::move(found))}));
  }
  return *family;
}

Discovery discover_cpu() {
  DeviceInfo info;
  info.name = "CPU";
  info.compute_units = usable_cores();
  info.memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  info.memory_bytes = std::min(info.memory_bytes, read_cgroup_limits().memory_bytes.value_or(info.memory_bytes));
  info.largest_allocation_bytes = info.memory_bytes;
  // A typical core with AVX2. The clock below varies with the load, so no choice may depend on it.
  info.float32_rate = 5e10 * info.compute_units;
  info.float64_rate = info.float32_rate / 2;
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    if (line.starts_with("model name")) info.name = line.substr(colon + 2);
    if (line.starts_with("cpu MHz"))
      info.clock_mhz = static_cast<int>(parse_number(line.substr(colon + 2)).value_or(0));
  }
  return {{{info, nullptr}}, ""};
}

Device find_device(std::string_view name, int turn) {
  if (name == "cpu") return {};
  const std::string_view kind = name.substr(0, name.find(':'));
  const bool is_numbered = kind != name;
  const std::optional<std::size_t> given = parse_integer<std::size_t>(is_numbered ? name.substr(kind.size() + 1) : "0");
  if (!given || (kind != "cuda" && kind != "opencl")) {
    fail<OptionError>("unknown device '{}'; choose auto, cpu, cuda[:N] or opencl[:N]", name);
  }
  std::size_t number = *given;

  const auto& [found, why_none] = family_of(kind == "cuda" ? DeviceKind::cuda : DeviceKind::opencl);
  if (found.empty()) fail<DeviceError>("there is no device {}. {}", name, why_none);
  if (number >= found.size()) fail<DeviceError>("there is no device {}; the last is {}", name, to_string(found.back()));
  if (is_numbered) return found[number];
  std::vector<Device> gpus = found;
  std::erase_if(gpus, [](const Device& device) { return !device.info().is_gpu; });
  if (gpus.empty()) gpus = found;
  return gpus[turn % gpus.size()];
}

}  // namespace

const Family& family_of(DeviceKind kind) {
  if (kind == DeviceKind::cuda) {
    static const Family& cuda = adopt(discover_cuda());
    return cuda;
  }
  if (kind == DeviceKind::opencl) {
    static const Family& opencl = adopt(discover_opencl());
    return opencl;
  }
  static const Family& cpu = adopt(discover_cpu());
  return cpu;
}

Device find_devices(std::string_view names, int turn) {
  std::vector<Device> members;
  for (const auto name : std::views::split(names, ',')) {
    const std::string_view text(name.begin(), name.end());
    if (text == "auto" && text != names) fail<OptionError>("auto cannot be one of a list of devices");
    const Device device = find_device(text, turn);
    if (std::ranges::count(members, device) > 0) fail<OptionError>("'{}' has {} twice", names, to_string(device));
    members.push_back(device);
  }
  return members.empty() ? find_device(names, turn) : list_of(std::move(members));
}

bool are_drivers_inherited() { return has_inherited_drivers; }

void require_own_drivers() {
  if (!are_drivers_inherited()) return;
  fail<DeviceError>(
      "a forked process cannot use a GPU once its parent has listed or used one; use the CPU, or spawn a fresh "
      "process");
}

Device::Device() : Device(family_of(DeviceKind::cpu).devices.front()) {}
Device::Device(std::string_view name) : Device(find_devices(name, 0)) {}

std::vector<Device> devices() {
  std::vector<Device> all;
  for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::cuda, DeviceKind::opencl}) {
    const std::vector<Device>& found = family_of(kind).devices;
    all.insert(all.end(), found.begin(), found.end());
  }
  return all;
}

}  // namespace tandem
