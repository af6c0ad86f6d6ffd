#include <algorithm>

#include "cli/program.h"
#include "model/version_1.h"
#include "tandem/core/version.h"

namespace tandem {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

using CliUsage = ProgramTest;

TEST_F(CliUsage, HelpHasExamples) {
  EXPECT_EQ(succeed("tandem --version").out, "tandem " + std::string(version()) + "\n");
  EXPECT_THAT(succeed("tandem --help").out, HasSubstr("neighbors"));
  for (const std::string command : {"inspect", "neighbors", "train", "predict", "evaluate"}) {
    EXPECT_THAT(succeed("tandem " + command + " --help").out, HasSubstr("Examples:\n  tandem " + command));
  }
}

TEST_F(CliUsage, TheFirstScreenOfTrainsHelpHasWhatMostPeopleNeed) {
  const std::string help = succeed("tandem train --help").out;
  const std::string first_screen = help.substr(0, help.find("\nNetworks:\n"));
  EXPECT_LE(std::ranges::count(first_screen, '\n'), 40);
  EXPECT_THAT(first_screen, HasSubstr("Examples:\n  tandem train galaxies.csv --target redshift"));
  for (const std::string option : {"--target", "--labels", "-o,--output", "--method", "--test", "--hidden",
                                   "--time-limit", "--missing", "--ignore", "--device", "--report"}) {
    EXPECT_THAT(first_screen, HasSubstr("\n  " + option + " "));
  }
  std::size_t at = 0;
  for (const std::string section :
       {"Networks", "Stopping", "Solvers", "Data", "Images", "Neighbours", "Devices", "Reports"}) {
    const std::size_t next = help.find("\n\n" + section);
    ASSERT_NE(next, std::string::npos) << section;
    EXPECT_GT(next, at) << section;
    at = next;
  }
}

TEST_F(CliUsage, NoOptionsHelpIsWiderThan100Columns) {
  for (const std::string command : {"train", "neighbors", "evaluate", "compare train", "bench"}) {
    EXPECT_EQ(succeed("tandem " + command + " --help | awk 'length > 100'").out, "");
  }
}

TEST_F(CliUsage, BadUsageIsOneLineAndStatus2) {
  EXPECT_TRUE(fails("tandem", 2, "a command is needed"));
  EXPECT_TRUE(fails("tandem neighbours a.csv", 2, "'neighbours' is no command; choose from devices"));
  EXPECT_TRUE(fails("tandem neighbors", 2, "REFERENCE is required"));
  EXPECT_TRUE(fails("tandem neighbors a.csv --colour red", 2, "--colour"));
  EXPECT_TRUE(fails("tandem neighbors a.csv -k ten", 2, "-k: 'ten' is not a whole number"));
  EXPECT_TRUE(fails("tandem neighbors a.csv -k 0", 2, "at least 1"));
  EXPECT_TRUE(fails("tandem neighbors a.csv --algorithm guess", 2, "auto, kd_tree, brute or buffer_kd_tree"));
  EXPECT_TRUE(fails("tandem neighbors a.csv --memory-limit lots", 2, "such as 512M"));
  EXPECT_TRUE(fails("tandem neighbors a.csv --json", 2, "needs -o"));
  EXPECT_TRUE(fails("tandem neighbors a.csv -o out.xlsx", 2, ".npy or .npz"));
  EXPECT_TRUE(fails("echo 1,2 | tandem train - -o m", 2, "--target COLUMNS or --labels FILE"));
  EXPECT_TRUE(fails("tandem train a.csv --target y", 2, "-o MODEL"));
  EXPECT_TRUE(fails("tandem train a.csv --target y -o m --test-labels l", 2, "needs --test FILE"));
}

TEST_F(CliUsage, DevicesStartWithTheCpu) {
  EXPECT_THAT(succeed("tandem devices").out, HasSubstr("\ncpu "));
  EXPECT_THAT(succeed("tandem devices --json").out, StartsWith(R"({"devices":[{"device":"cpu","kind":"cpu")"));
}

TEST_F(CliUsage, InspectShowsHowATableWasRead) {
  file("a.csv", "größe;kind\n1,5;cat\n;dog\n-2;7\n");
  EXPECT_EQ(succeed("tandem inspect - < a.csv").out,
            "format  text, separated by semicolons, with decimal commas, with a header\n"
            "rows    3\n"
            "dtype   float64\n"
            "\n"
            "column  name   type   min  max  missing\n"
            "0       größe  real   -2   1.5  1\n"
            "1       kind   mixed  7    7    0\n");
  EXPECT_THAT(succeed("tandem inspect a.csv --json --rows :2 --columns -1").out,
              HasSubstr(R"("rows":2,"dtype":"float64","columns":[{"column":1,"name":"kind","type":"text")"));
}

TEST_F(CliUsage, InspectShowsAModel) {
  file("m", version_1_regressor());
  EXPECT_THAT(succeed("tandem inspect m --json").out, HasSubstr(R"("features":["x","y"],"targets":["p","q"])"));
  file("cut", version_1_regressor().substr(0, 100));
  EXPECT_TRUE(fails("tandem inspect cut", 1, "cut is cut short"));
}

}  // namespace
}  // namespace tandem
