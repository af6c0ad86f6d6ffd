// The command line on two OpenCL devices, and under Open MPI.

#include "cli/program.h"

namespace tandem {
namespace {

using testing::HasSubstr;

class Launched : public ProgramTest {
 protected:
  void SetUp() override {
    file("all.csv", landscape(900, 1));
    file("new.csv", landscape(200, 2));
    // The second of three files has no rows.
    succeed(
        "head -301 all.csv >part0.csv; head -1 all.csv >part1.csv; (head -1 all.csv; tail -600 all.csv) >part2.csv");
  }

  static std::string mpirun(int ranks) {
    return "timeout 120 mpirun --allow-run-as-root --oversubscribe --quiet -n " + std::to_string(ranks) + " ";
  }

  void expect_same_file(const std::string& alone, int ranks, const std::string& shared, const std::string& type) const {
    succeed(alone + " -o one." + type + " && " + mpirun(ranks) + shared + " -o many." + type + " && cmp one." + type +
            " many." + type);
  }

  // The launcher may add words of its own.
  void expect_failure(const std::string& command, int status, const std::string& part) const {
    const std::vector<std::string> files = files_in_folder();
    const Outcome outcome = shell(command);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(part));
    EXPECT_EQ(outcome.err.find("tandem: "), outcome.err.rfind("tandem: ")) << outcome.err;
    EXPECT_THAT(files_in_folder(), testing::UnorderedElementsAreArray(files));
  }

  static constexpr const char* wide_rows =
      R"(awk 'BEGIN { for (i = 1; i <= 2500 * 32; i++) printf "%.3f%s", rand(), i % 32 ? "," : "\n" }' >wide.csv)";
  static constexpr const char* fit = " --columns x,y --target height --hidden 5 --dtype float64 --json ";
};

using Mpirun = Launched;
using TwoPoclDevices = Launched;

TEST_F(TwoPoclDevices, FindTrainAndShareJobs) {
  if (tests_only_the_cpu()) GTEST_SKIP() << "it needs PoCL";
  const std::string two = "export POCL_DEVICES='pthread pthread'; ";
  const std::string search = "tandem neighbors all.csv --columns x,y,height -k 4 --keep id ";
  const Outcome found = succeed(two + search + "-o one.csv && " + search +
                                "--device opencl:0,opencl:1 --json -o two.csv && cmp one.csv two.csv");
  EXPECT_THAT(found.out, HasSubstr("\"opencl:0,opencl:1\""));

  const std::string train = std::string("tandem train all.csv --solver lm --iterations 4 -o m.tandem") + fit;
  const double loss = succeed(train).number("loss");
  EXPECT_NEAR(succeed(two + train + "--device opencl:0,opencl:1").number("loss"), loss, 1e-9 * loss);
  EXPECT_THAT(succeed(two + "tandem bench concurrent --device opencl:0,opencl:1").out,
              testing::ContainsRegex("with the other devices +opencl:1 +[1-9]"));
}

TEST_F(TwoPoclDevices, FilterWideRows) {
  if (tests_only_the_cpu()) GTEST_SKIP() << "it needs PoCL";
  succeed(wide_rows);
  succeed(
      "tandem neighbors wide.csv -k 5 --algorithm kd_tree --device cpu -o one.csv && "
      "POCL_DEVICES='pthread pthread' tandem neighbors wide.csv -k 5 --algorithm brute "
      "--device opencl:0,opencl:1 -o two.csv && cmp one.csv two.csv");
}

TEST_F(Mpirun, FiltersWideRowsInOtherCoordinates) {
  succeed(wide_rows);
  const std::string search = "tandem neighbors wide.csv -k 5 --metric mahalanobis --quiet --algorithm ";
  expect_same_file(search + "kd_tree", 2, search + "brute", "csv");
}

TEST_F(Mpirun, GivesTheFilesThatOneProcessDoes) {
  const std::string options = " --columns x,y --scale standard --keep id --quiet";
  const std::string own = "tandem neighbors all.csv -k 3 --rows 7:" + options;
  for (const int ranks : {1, 2, 3}) expect_same_file(own, ranks, own, "csv");
  const std::string within = "tandem neighbors all.csv new.csv --radius 0.3 --where side=in" + options;
  expect_same_file(within, 2, within, "csv");
  expect_same_file("tandem neighbors all.csv -k 2" + options, 3, "tandem neighbors part{rank}.csv -k 2" + options,
                   "npy");
  expect_same_file("tandem outliers all.csv" + options, 3, "tandem outliers part{rank}.csv" + options, "csv");

  succeed(mpirun(3) + "tandem neighbors part{rank}.csv --rows 1: -o some.csv" + options);
  succeed(mpirun(3) + "tandem neighbors all.csv part{rank}.csv -k 1 -o own{rank}.csv" + options);
  EXPECT_EQ(read_file(path("own1.csv")), "query,rank,row,distance,query_id,row_id\n");
  EXPECT_THAT(read_file(path("own2.csv")), HasSubstr("\n300,0,300,0,p300,p300\n"));
}

TEST_F(Mpirun, TrainsPredictsAndScoresAsOneProcessDoes) {
  const std::string options =
      std::string(fit) + "--solver lm --iterations 5 --validation 0.1 --test new.csv -o m.tandem";
  const Outcome alone = succeed("tandem train all.csv" + options);
  for (const auto& [ranks, data] : {std::pair(1, "all.csv"), {2, "all.csv"}, {3, "part{rank}.csv"}}) {
    const Outcome shared = succeed(mpirun(ranks) + "tandem train " + data + options);
    for (const char* key : {"rows", "loss", "validation_loss", "test_rows", "test_rmse"}) {
      EXPECT_NEAR(shared.number(key), alone.number(key), 1e-8 * alone.number(key)) << key << " on " << ranks;
    }
  }
  expect_same_file("tandem predict m.tandem all.csv --keep id", 3, "tandem predict m.tandem part{rank}.csv --keep id",
                   "csv");
  EXPECT_NEAR(succeed(mpirun(3) + "tandem evaluate m.tandem part{rank}.csv --json").number("r2"),
              succeed("tandem evaluate m.tandem all.csv --json").number("r2"), 1e-12);
  EXPECT_EQ(succeed(mpirun(2) + "tandem inspect all.csv").out, succeed("tandem inspect all.csv").out);
}

TEST_F(Mpirun, EachRankMayHaveItsOwnCopyOfAModelOrAnIndex) {
  const std::string train = "tandem train all.csv --solver lbfgs --iterations 2 --columns x,y --target height --json ";
  succeed(mpirun(2) + train + "-o m{rank}");
  const double loss = succeed(train + "--start m0 -o next").number("loss");
  EXPECT_NEAR(succeed(mpirun(2) + train + "--start m{rank} -o next").number("loss"), loss, 1e-4 * loss);
  succeed("tandem neighbors all.csv --columns x,y --save-index index0 && cp index0 index1");
  expect_same_file("tandem neighbors index0 new.csv", 2, "tandem neighbors index{rank} new.csv", "csv");
}

TEST_F(Mpirun, GivesRanksOnOneMachineDifferentDevices) {
  if (tests_only_the_cpu()) GTEST_SKIP() << "it needs PoCL";
  const Outcome outcome = succeed("POCL_DEVICES='pthread pthread' " + mpirun(2) +
                                  "tandem neighbors all.csv --columns x,y,height -k 4 --device opencl -o found.csv");
  EXPECT_THAT(outcome.err, HasSubstr("opencl:0, opencl:1"));
}

TEST_F(Mpirun, EndsAllRanksWithOnesError) {
  succeed("sed '800s/,[^,]*$/,tall/' all.csv >bad.csv");
  expect_failure(mpirun(3) + "tandem train bad.csv -o m.tandem" + fit, 1,
                 "tandem: rank 2: bad.csv, line 800, column 4");
  expect_failure(mpirun(2) + "tandem neighbors all.csv bad.csv --columns x,height -o found{rank}.csv", 1,
                 "tandem: rank 1: bad.csv, line 800");
  expect_failure(mpirun(3) + "tandem train part{rank}.csv -o m.tandem --solver rprop --memory-limit 12K" + fit, 1,
                 "not enough memory");
  for (const int ranks : {1, 2}) {
    expect_failure(mpirun(ranks) + "tandem neighbors part{rank}.csv --columns x,y", 1, "would be left out");
  }
  expect_failure(mpirun(4) + "tandem neighbors part{rank}.csv --columns x,y", 1,
                 "tandem: rank 3: cannot open part3.csv");
  expect_failure(mpirun(2) + "tandem train all.csv -o m.tandem --solver magic" + fit, 2, "tandem: unknown solver");
}

TEST_F(Mpirun, RunsDifferentCommandsAsSeparateTasks) {
  const std::string search = "tandem neighbors --columns x,y -k 2 ";
  succeed(mpirun(1) + search + "all.csv -o task{rank}.csv : -n 1 " + search + "new.csv -o task{rank}.csv");
  succeed(search + "all.csv | cmp - task0.csv && " + search + "new.csv | cmp - task1.csv");
}

TEST_F(Mpirun, WritesNoRanksFileIfOneHasNoRoom) {
  // Each of the second rank's arrays fits its limit, but the archive of both does not.
  succeed("cp new.csv own0.csv; cp all.csv own1.csv");
  expect_failure(mpirun(2) +
                     "--mca btl tcp,self --mca btl_tcp_if_include lo sh -c 'trap \"\" XFSZ; ulimit -f 8000; exec "
                     "tandem neighbors all.csv own{rank}.csv --columns x,y -k 400 -o found{rank}.npz'",
                 1, "tandem: rank 1: cannot write found1.npz");
}

TEST_F(Mpirun, DoesNotWaitForARankThatIsStuck) {
  succeed("mkfifo stuck0.csv");
  expect_failure(mpirun(2) + "tandem neighbors stuck{rank}.csv -o found.csv", 1,
                 "tandem: rank 1: cannot open stuck1.csv");
}

TEST_F(Mpirun, ResumesAfterARankIsKilled) {
  const std::string train = std::string("tandem train all.csv --solver rprop --iterations 4000 --validation 0") + fit;
  succeed(mpirun(2) + train + "-o whole.tandem");
  // Each rank notes its process and then becomes the program.
  const Outcome killed =
      shell(mpirun(2) + "sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec " + train +
            "-o resumed.tandem --checkpoint state --checkpoint-seconds 0' &\n"
            "while kill -0 $! && [ ! -e state ]; do sleep 0.01; done; kill -KILL $(cat pid1); wait $!");
  EXPECT_NE(killed.status, 0);
  EXPECT_FALSE(exists(path("resumed.tandem")));
  succeed(mpirun(2) + train + "-o resumed.tandem --resume state && cmp whole.tandem resumed.tandem");
}

TEST_F(Mpirun, JoinsRanksThatOnlyPmixAnnounces) {
  const std::string search = "tandem neighbors all.csv --columns x,y -o found.csv --json";
  const std::string only_pmix = "env -u OMPI_COMM_WORLD_SIZE -u OMPI_APP_CTX_NUM_PROCS SLURM_STEP_NUM_TASKS=1 ";
  expect_failure("PALS_RANKID=1 " + search, 1, "as rank 1, but MPI sees rank 0 of 1");
  EXPECT_EQ(succeed(mpirun(2) + only_pmix + search).number("ranks"), 2);
}

TEST_F(Mpirun, NeedsAPlugInThatFitsTheLauncher) {
  const std::string search = "tandem neighbors all.csv --columns x,y -o found.csv --json";
  expect_failure("PMI_SIZE=3 " + search, 1, "started 3 processes, but MPI sees 1");
  expect_failure("SLURM_STEP_NUM_TASKS=2 TANDEM_MPI=absent.so " + search, 1, "tandem mpi-plugin | mpicc");
  succeed("SLURM_STEP_NUM_TASKS=2 TANDEM_MPI=absent.so tandem mpi-plugin");
  EXPECT_EQ(succeed("PMI_SIZE=3 TANDEM_MPI=off " + search).number("rows"), 900);
  EXPECT_EQ(succeed("SLURM_NTASKS=8 TANDEM_MPI=absent.so " + search).number("rows"), 900);  // A batch script's own.
  EXPECT_EQ(
      succeed("tandem mpi-plugin | mpicc -x c -O2 -shared -fPIC -o own.so - && TANDEM_MPI=own.so " + mpirun(2) + search)
          .number("ranks"),
      2);
}

}  // namespace
}  // namespace tandem
