#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace tandem {

// The limits that a container or a batch system sets for this process, which the machine's core and page counts omit.
struct CgroupLimits {
  std::optional<int> cores;  // The quota of time, rounded up to whole cores.
  std::optional<std::size_t> memory_bytes;
};

// The tightest limits of the process's control groups and their ancestors, in version 1 or 2.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace tandem
