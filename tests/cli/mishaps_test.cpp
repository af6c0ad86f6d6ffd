// Kills, full disks and limits, from outside the program.

#include <dlfcn.h>
#include <fmt/core.h>

#include "cli/program.h"

namespace tandem {
namespace {

class Mishaps : public ProgramTest {
 protected:
  void SetUp() override { file("rows.csv", landscape(20'000, 1)); }

  static constexpr const char* search = "tandem neighbors rows.csv --columns x,y --device cpu --quiet ";
};

TEST_F(Mishaps, AKillLeavesTheOldFileOrTheNewAndNothingElse) {
  for (const std::string output : {"-o out.csv", "-o out.npz", "--save-index out.index"}) {
    const std::string name = output.substr(output.find("out."));
    // It is killed as soon as it has the output open, and then a little later each time.
    succeed(fmt::format(R"({0} && mv {1} whole
      for delay in 0 0.002 0.005 0.01 0.02 0.04; do
        echo old >{1}; {0} &
        while kill -0 $! && ! ls -l /proc/$!/fd | grep -q "$PWD/[#.]"; do :; done
        sleep $delay; kill -KILL $!; wait
        cmp -s whole {1} || echo old | cmp -s - {1} || exit 1
      done
      rm whole {1})",
                        search + output, name));
    // A file system without unnamed files keeps them under a name, and even the others do for an instant.
    if (shell("stat -f -c %T . | grep -q 'ext\\|tmpfs\\|xfs\\|btrfs\\|overlay'").status == 0) {
      EXPECT_LE(files_in_folder().size(), 2) << output;
    }
  }
}

TEST_F(Mishaps, NoRoomForAnyKindOfOutputIsAnErrorThatKeepsTheOld) {
  const std::string train =
      "tandem train rows.csv --columns x,y --target height --solver rprop --iterations 0 --quiet ";
  succeed(train + "-o model.tandem");
  const std::string export_as = "tandem export model.tandem -o ";
  for (const std::string& command :
       {search + std::string("-o out.npy"), search + std::string("--save-index out.index"), train + "-o out.tandem",
        export_as + "out.c", export_as + "out.onnx", export_as + "out.eg"}) {
    const std::string name = command.substr(command.find("out."));
    file(name, "old");
    EXPECT_TRUE(fails("ulimit -f 4; " + command, 1, "cannot write " + name));
    EXPECT_EQ(read_file(path(name)), "old");
  }
  // A run outlives its checkpoint.
  file("out.state", "old");
  EXPECT_THAT(succeed("ulimit -f 4; " + train + "-o /dev/null --checkpoint out.state").err,
              testing::HasSubstr("cannot write out.state"));
  EXPECT_EQ(read_file(path("out.state")), "old");
  EXPECT_TRUE(fails(search + std::string(">/dev/full"), 1, "cannot write"));
}

TEST_F(Mishaps, ALimitOnVirtualMemoryEndsInAResultOrAnError) {
  if (dlsym(RTLD_DEFAULT, "__sanitizer_get_heap_size") != nullptr) GTEST_SKIP() << "the sanitizers map terabytes";
  const std::string train =
      "timeout -s KILL 100 tandem train rows.csv --columns x,y --target height --solver lm --hidden 32 "
      "--iterations 1 --device cpu --threads 2 --quiet -o out.tandem";
  for (const std::string limit : {"-v 40000", "-v 100000", "-d 30000", "-d 100000"}) {
    const Outcome outcome = shell(fmt::format("ulimit {}; {}", limit, train));
    EXPECT_TRUE(outcome.status == 0 || outcome.status == 1) << limit << ": " << outcome.status;
  }
  succeed("ulimit -v 300000; " + train);
}

}  // namespace
}  // namespace tandem
