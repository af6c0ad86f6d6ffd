#include "core/cgroup.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <string>

#include "core/arithmetic.h"

namespace tandem {
namespace {

template <class T>
void tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

// Applies one group's limits. "max" and -1 mean no limit; like a missing file, they leave the number read below 1.
void read_group(const std::filesystem::path& group, CgroupLimits& limits) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) {
    tighten(limits.cores, static_cast<int>(std::min<Index>(ceil_div(quota, period), INT_MAX)));
  }
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    std::int64_t bytes = 0;
    std::ifstream(group / name) >> bytes;
    if (bytes > 0) tighten(limits.memory_bytes, static_cast<std::size_t>(bytes));
  }
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::filesystem::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is NUMBER:CONTROLLERS:PATH, and version 2 names no controller.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    read_group(group, limits);
    for (const std::filesystem::path& step : std::filesystem::path(path).relative_path()) {
      read_group(group /= step, limits);
    }
  }
  return limits;
}

}  // namespace tandem
