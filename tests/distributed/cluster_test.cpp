#include "core/random.h"
#include "distributed/ranks.h"
#include "distributed/workers.h"

namespace tandem {
namespace {

using testing::ElementsAre;

TEST(Ranks, SumInTheirOwnOrder) {
  // Only from left to right is this 1.
  const std::vector<float> terms = {1, 1e8F, -1e8F, 1};
  on_ranks(4, [&](const Cluster& cluster) {
    for (const Index size : {1, 7}) {
      const Matrix values(1, size, std::vector(size, terms[cluster.rank()]));
      reduce_in_place(cluster, values);
      broadcast_in_place(cluster, values);
      EXPECT_EQ(values.to_vector<float>(), std::vector(size, 1.0F));
    }
    EXPECT_THAT(rank_offsets(cluster, cluster.rank()), ElementsAre(0, 0, 1, 3, 6));
    EXPECT_THAT(cluster.all_gather(std::string(cluster.rank(), 'x')), ElementsAre("", "x", "xx", "xxx"));
    EXPECT_EQ(cluster.local_rank(), cluster.rank());
  });
}

TEST(Ranks, SendUnderThreeVectorsEachHoweverManyTheyAre) {
  on_ranks(8, [](const Cluster& cluster) {
    const Matrix values(1, 100'000, std::vector<float>(100'000, 1));
    const std::uint64_t before = cluster.bytes_sent();
    reduce_in_place(cluster, values);
    broadcast_in_place(cluster, values);
    EXPECT_LT(cluster.bytes_sent() - before, 3 * values.bytes());
    EXPECT_EQ(values.at(0, 99'999), 8);
  });
}

TEST(Ranks, AllThrowWhatOneThrewAndCanGoOn) {
  on_ranks(3, [](const Cluster& cluster) {
    const auto fail_in_between = [&] {
      cluster.sum(1);
      cluster.together([&] {
        if (cluster.rank() == 2) throw ShapeError("too wide");
        cluster.all_gather("waiting");
      });
      ADD_FAILURE() << "it went on";
    };
    EXPECT_TRUE(throws<ShapeError>([&] { cluster.together(fail_in_between); }, "rank 2: too wide"));
    const auto fail_at_end = [&] {
      if (cluster.rank() == 1) throw std::bad_alloc();
    };
    EXPECT_TRUE(throws<MemoryError>([&] { cluster.together(fail_at_end); }, "rank 1: out of memory"));
    EXPECT_EQ(cluster.sum(2), 6);
  });
}

TEST(Ranks, HoldOutTheRowsThatAShuffleWould) {
  for (const Index chosen : {0, 1, 37, 99, 100}) {
    std::vector<bool> expected(100);
    for (const std::vector<Index> order = Random(5).permutation(100);
         const Index row : std::span(order).first(chosen)) {
      expected[row] = true;
    }
    EXPECT_EQ(Random(5).permutation_prefix_mask(100, chosen), expected);
  }
}

TEST(SeveralDevices, ASlowWorkerHoldsUpNoOtherJob) {
  std::atomic<Index> done = 0;
  std::vector<Index> workers(20, -1);
  // The first job ends only after all the others.
  share_jobs(2, 20, "jobs", {}, [&](Index worker, Index job, const ProgressCallback&) {
    while (job == 0 && done < 19) std::this_thread::yield();
    workers[job] = worker;
    ++done;
  });
  EXPECT_EQ(std::ranges::count(workers, 1 - workers[0]), 19);
}

TEST(SeveralDevices, AFailedJobStopsTheRest) {
  const auto run = [](Index, Index job, const ProgressCallback& should_continue) {
    if (job == 1) throw DeviceError("lost");
    while (should_continue({})) std::this_thread::yield();
    EXPECT_EQ(job, 0);
  };
  EXPECT_TRUE(throws<DeviceError>([&] { share_jobs(2, 20, "jobs", {}, run); }, "lost"));
}

TEST(SeveralDevices, AreNamedByAList) {
  for (const std::string& name : device_pairs()) {
    const Device list = Device(name).with_memory_limit(1 << 20);
    EXPECT_EQ(to_string(list), name);
    ASSERT_EQ(list.members().size(), 2);
    EXPECT_EQ(list.members()[1].memory_limit(), 1 << 20);
    EXPECT_TRUE(Matrix(2, 2, Dtype::float32, list).device().is_cpu());
  }
  EXPECT_TRUE(throws<OptionError>([] { Device("cpu,cpu"); }, "has cpu twice"));
  EXPECT_TRUE(throws<OptionError>([] { Device("cpu,auto"); }, "auto cannot be one of a list"));
  EXPECT_TRUE(throws<OptionError>([] { Device("cpu,"); }, "unknown device ''"));
}

}  // namespace
}  // namespace tandem
