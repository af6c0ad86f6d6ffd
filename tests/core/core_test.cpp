#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <fstream>
#include <limits>
#include <thread>

#include "core/mapped_file.h"
#include "core/random.h"
#include "core/threads.h"
#include "support/testing.h"
#include "tandem/core/internal/output_file.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace tandem {
namespace {

Index parallel_sum(Index count) {
  std::atomic<Index> sum = 0;
  parallel_for(count, [&](Index i) { sum += i; });
  return sum;
}

TEST(Parallel, ThrowsTheErrorOfTheLowestTask) {
  const auto work = [] {
    parallel_for(1000, [](Index i) {
      if (i % 100 == 37) throw DataError("task " + std::to_string(i) + " failed");
    });
  };
  EXPECT_TRUE(throws<DataError>(work, "task 37 "));
}

TEST(Parallel, WorksInChildrenForkedWhileAnotherThreadComputes) {
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) parallel_sum(100);
  });
  parallel_sum(100);
  for (int round = 0; round < 100; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      _exit(parallel_sum(100) == 4950 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST(Parallel, HonoursSubnormalsWhenTheCallerFlushesThem) {
  std::fenv_t saved;
  std::fegetenv(&saved);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);
#else
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{1} << 24));
#endif
  std::array<float, 64> halves{};
  const volatile float smallest_normal = std::numeric_limits<float>::min();
  parallel_for(64, [&](Index i) { halves[i] = smallest_normal / 2; });
  const volatile float half_after = smallest_normal / 2;
  std::fesetenv(&saved);
  EXPECT_EQ(float{half_after}, 0);
  EXPECT_THAT(halves, testing::Each(testing::Gt(0)));
}

TEST(Random, IsSplitMix64) { EXPECT_EQ(Random(0).bits(), 0xe220a8397b1dcdaf); }

TEST(OutputFile, AppearsWholeOrNotAtAll) {
  const TemporaryFolder folder;
  std::ofstream(folder / "result") << "old";
  OutputFile(folder / "result").write("abandoned");
  EXPECT_EQ(MappedFile(folder / "result").bytes(), "old");

  OutputFile file(folder / "result");
  file.write("new");
  file.commit();
  EXPECT_EQ(MappedFile(folder / "result").bytes(), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace tandem
