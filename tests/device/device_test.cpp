#include "tandem/device/device.h"

#include <sstream>

#include "device/memory/host_memory.h"
#include "support/testing.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

ON_EVERY_DEVICE(DeviceLayerTest);

TEST_P(DeviceLayerTest, DescribesItselfAndIsListed) {
  const DeviceInfo& info = device().info();
  EXPECT_FALSE(info.name.empty());
  EXPECT_GT(info.compute_units, 0);
  EXPECT_GE(info.memory_bytes, info.largest_allocation_bytes);
  EXPECT_EQ(Device(to_string(device())), device());
  EXPECT_THAT(devices(), testing::Contains(device()));
}

TEST_P(DeviceLayerTest, ABudgetCountsWhatLivesAndRefusesMore) {
  const Device tight = device().with_memory_limit(1000);
  {
    const Matrix held(1, 200, Dtype::int32, tight);
    EXPECT_EQ(tight.memory_in_use(), 800);
    EXPECT_TRUE(throws<MemoryError>([&] { Matrix(1, 51, Dtype::int32, tight, "the test"); },
                                    "for the test: it needs 204 bytes"));
    EXPECT_TRUE(
        throws<MemoryError>([&] { Matrix(1, 51, Dtype::int32, tight.with_memory_limit(5000)); }, "leaves 200 bytes"));
  }
  EXPECT_EQ(tight.memory_in_use(), 0);
}

TEST_P(DeviceLayerTest, NoAllocationExceedsTheLargest) {
  const Device small = device().with_allocation_limit(400);
  const Matrix first(1, 100, Dtype::int32, small);
  const Matrix second = first.create();
  EXPECT_EQ(small.memory_in_use(), first.bytes() + second.bytes());
  EXPECT_TRUE(throws<MemoryError>([&] { first.create(1, 101); }, "largest allocation is 400 bytes"));
  const auto too_many = static_cast<Index>(device().info().largest_allocation_bytes / 4 + 1);
  EXPECT_TRUE(throws<MemoryError>([&] { Matrix(1, too_many, Dtype::int32, device()); }, "not enough memory"));
}

TEST_P(DeviceLayerTest, TheProfilerCountsOnlyWhileItIsOn) {
  const Matrix a = random_matrix(10, 10, 0);
  clear_profile();
  add(a, a, a);
  EXPECT_TRUE(profile_entries().empty());
  set_profiling(true);
  add(a, a, a);
  add(a, a, a);
  set_profiling(false);

  ASSERT_EQ(profile_entries().size(), 1);
  const ProfileEntry entry = profile_entries().front();
  EXPECT_EQ(std::tuple(entry.operation, entry.dtype, entry.device, entry.calls, entry.bytes),
            std::tuple("add", dtype(), to_string(device()), 2, 6 * a.bytes()));
  EXPECT_GT(entry.seconds, 0);
  std::ostringstream printed;
  print_profile(printed);
  EXPECT_THAT(printed.str(), testing::HasSubstr("add"));
  clear_profile();
  EXPECT_TRUE(profile_entries().empty());
}

TEST_P(DeviceLayerTest, TheTableOfOperationsIsAViewOfTheProfile) {
  const Matrix a = random_matrix(10, 10, 0);
  const auto add_under_two_parents = [&] {
    add(a, a, a);
    const ProfilePhase phase("outer");
    add(a, a, a);
  };
  const auto has_calls = [](int calls) { return testing::ElementsAre(testing::Field(&ProfileEntry::calls, calls)); };
  start_profile();
  add_under_two_parents();
  EXPECT_THAT(profile_entries(finish_profile()), has_calls(2));

  set_profiling(true);
  add_under_two_parents();
  clear_profile();
  add_under_two_parents();
  set_profiling(false);
  set_profiling(true);
  add_under_two_parents();
  EXPECT_THAT(profile_entries(), has_calls(4));
  set_profiling(false);
  clear_profile();
}

TEST(HostMemory, IsReusedOnlyForABlockOfAboutItsSize) {
  constexpr std::size_t bytes = 16 << 20;
  const HostMemoryReuse reuse;
  void* const first = allocate_on_host(bytes);
  free_on_host(first);
  for (const std::size_t wanted : {bytes / 4, 2 * bytes, bytes + bytes / 16}) {
    void* const next = allocate_on_host(wanted);
    EXPECT_EQ(next == first, wanted == bytes + bytes / 16);
    free_on_host(next);
  }
}

TEST(Devices, AnAbsentOrMisspeltOneIsAnError) {
  EXPECT_TRUE(throws<DeviceError>([] { Device("cuda:99"); }, "there is no device cuda:99"));
  EXPECT_TRUE(throws<DeviceError>([] { Device("opencl:99"); }, "there is no device opencl:99"));
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:0x", ""}) {
    EXPECT_TRUE(throws<OptionError>([&] { Device{name}; }, "unknown device")) << name;
  }
  EXPECT_TRUE(throws<DeviceError>([] { Device().with_tf32(); }, "no TF32"));
}

TEST(Devices, AutoKeepsASmallJobOnTheCpuAndGivesALargeOneToAGpu) {
  EXPECT_TRUE(choose_device("auto", Dtype::float32, 1e6).is_cpu());
  const bool has_gpu = std::ranges::any_of(devices(), [](const Device& device) { return device.info().is_gpu; });
  EXPECT_EQ(choose_device("auto", Dtype::float32, 1e18).info().is_gpu, has_gpu);
}

}  // namespace
}  // namespace tandem
