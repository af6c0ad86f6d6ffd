#include "core/cgroup.h"

#include <fstream>

#include "support/testing.h"

namespace tandem {
namespace {

CgroupLimits limits_with(std::initializer_list<std::pair<std::string, std::string>> files) {
  const TemporaryFolder root;
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  return read_cgroup_limits(root.path());
}

TEST(Cgroup, TheTightestAncestorRulesInVersion2) {
  const CgroupLimits limits = limits_with({{"proc/self/cgroup", "0::/job/step"},
                                           {"sys/fs/cgroup/job/cpu.max", "250000 100000"},
                                           {"sys/fs/cgroup/job/memory.max", "4000"},
                                           {"sys/fs/cgroup/job/step/cpu.max", "max 100000"},
                                           {"sys/fs/cgroup/job/step/memory.max", "9000"}});
  EXPECT_EQ(limits.cores, 3);
  EXPECT_EQ(limits.memory_bytes, 4000);
}

TEST(Cgroup, AContainerOfVersion1SeesItsOwnGroupAsTheRoot) {
  const CgroupLimits limits = limits_with({{"proc/self/cgroup", "4:memory:/docker/a:b\n2:cpu,cpuacct:/docker/a:b"},
                                           {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                                           {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
                                           {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000"}});
  EXPECT_EQ(limits.cores, 1);
  EXPECT_EQ(limits.memory_bytes, 7000);
}

TEST(Cgroup, MaxAndMinusOneAreNoLimit) {
  const CgroupLimits limits = limits_with({{"proc/self/cgroup", "1:cpu:/\n0::/"},
                                           {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                                           {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"},
                                           {"sys/fs/cgroup/memory.max", "max"}});
  EXPECT_EQ(limits.cores, std::nullopt);
  EXPECT_EQ(limits.memory_bytes, std::nullopt);
}

}  // namespace
}  // namespace tandem
