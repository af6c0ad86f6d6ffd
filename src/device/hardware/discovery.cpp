#include "device/hardware/discovery.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/cgroup.h"
#include "core/threads.h"
#include "device/cuda/cuda_runtime.h"
#include "device/opencl/opencl_runtime.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

Discovery discover_cpu() {
  DeviceInfo info;
  info.name = "CPU";
  info.compute_units = usable_cores();
  info.memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  info.memory_bytes = std::min(info.memory_bytes, read_cgroup_limits().memory_bytes.value_or(info.memory_bytes));
  info.largest_allocation_bytes = info.memory_bytes;
  // The rate is that of a typical core with AVX2. The clock speed varies with the load, so no choice may depend on it.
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

}  // namespace

Discovery discover(DeviceKind kind) {
  if (kind == DeviceKind::cpu) return discover_cpu();
  return kind == DeviceKind::cuda ? discover_cuda() : discover_opencl();
}

}  // namespace tandem
