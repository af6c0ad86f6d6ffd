// Finds the devices of each kind, once, and only when that kind is asked for.

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <ranges>

#include "core/fail.h"
#include "device/blas.h"
#include "device/cuda/cuda_runtime.h"
#include "device/opencl/opencl_runtime.h"
#include "device/state.h"
#include "tandem/core/threads.h"

namespace tandem {
namespace {

struct Family {
  std::vector<Device> devices;
  std::string why_none;
};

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
  info.compute_units = thread_limit();
  info.memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  info.largest_allocation_bytes = info.memory_bytes;
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    if (line.starts_with("model name")) info.name = line.substr(colon + 2);
    if (line.starts_with("cpu MHz")) std::from_chars(&line[colon + 2], &line[line.size()], info.clock_mhz);
  }
  return {{{info, nullptr}}, ""};
}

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

const Device& in_turn(const std::vector<Device>& devices, int turn) { return devices[turn % devices.size()]; }

Device find_device(std::string_view name, int turn) {
  if (name == "cpu") return {};
  const std::string_view kind = name.substr(0, name.find(':'));
  const bool is_numbered = kind != name;
  std::size_t number = 0;
  bool is_valid = kind == "cuda" || kind == "opencl";
  if (is_numbered) {
    const auto [end, error] = std::from_chars(name.begin() + kind.size() + 1, name.end(), number);
    is_valid = is_valid && error == std::errc{} && end == name.end();
  }
  if (!is_valid) fail<OptionError>("unknown device '{}'; choose auto, cpu, cuda[:N] or opencl[:N]", name);

  const auto& [found, why_none] = family_of(kind == "cuda" ? DeviceKind::cuda : DeviceKind::opencl);
  if (found.empty()) fail<DeviceError>("there is no device {}. {}", name, why_none);
  if (number >= found.size()) fail<DeviceError>("there is no device {}; the last is {}", name, to_string(found.back()));
  if (is_numbered) return found[number];
  std::vector<Device> gpus = found;
  std::erase_if(gpus, [](const Device& device) { return !device.info().is_gpu; });
  return in_turn(gpus.empty() ? found : gpus, turn);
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

}  // namespace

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

std::vector<std::string> device_notes() {
  std::vector<std::string> notes = {family_of(DeviceKind::cuda).why_none, family_of(DeviceKind::opencl).why_none};
  std::ranges::move(missing_cuda_libraries(), std::back_inserter(notes));
  if (Blas::find() == nullptr) {
    notes.emplace_back(
        "OpenBLAS was not found, or a ulimit leaves it no room, so large products on the CPU use the built-in kernel. "
        "Debian's package is libopenblas0-pthread.");
  }
  std::erase(notes, "");
  return notes;
}

Device choose_device(std::string_view name, Dtype dtype, double operations) {
  return choose_device_in_turn(name, dtype, operations, 0);
}

Device choose_device_in_turn(std::string_view name, Dtype dtype, double operations, int turn) {
  if (name != "auto") {
    Device device = find_devices(name, turn);
    for (const Device& member : device.members()) require_precision(member, dtype);
    return device;
  }
  // Starting a GPU takes about half a second, in which a core does about this much.
  constexpr double operations_per_core = 1e10;
  if (operations < operations_per_core * thread_limit() || are_drivers_inherited()) return {};
  std::vector<Device> usable = family_of(DeviceKind::cuda).devices;
  std::erase_if(usable, [](const Device& device) { return !can_compile_for_cuda(device.info().index); });
  if (usable.empty()) usable = family_of(DeviceKind::opencl).devices;
  std::erase_if(usable, [&](const Device& device) {
    return !device.info().is_gpu || (!device.info().float64 && dtype == Dtype::float64);
  });
  return usable.empty() ? Device() : in_turn(usable, turn);
}

}  // namespace tandem
