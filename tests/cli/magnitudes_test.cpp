#include "cli/program.h"

namespace tandem {
namespace {

class MagnitudesCommand : public ProgramTest {
 protected:
  void SetUp() override {
    std::filesystem::create_directory_symlink(program_folder() / "test_data/faults", path("data"));
  }
};

TEST_F(MagnitudesCommand, FluxesFindTheirNeighboursAndSaveTheirScale) {
  const std::string rounded = R"( | awk -F, 'NR > 1 { printf "%d %.3g, ", $3, $4 }')";
  const std::string expected = "1 4e-26, 3 3.5e-26, 3 5e-27, 2 5e-27, ";
  EXPECT_EQ(succeed("tandem neighbors data/flux.fits -k 1 --save-index flux.index" + rounded).out, expected);
  EXPECT_EQ(succeed("tandem neighbors flux.index -k 1" + rounded).out, expected);
}

TEST_F(MagnitudesCommand, RowsTooSmallForFloat32AreRefusedInIt) {
  succeed(R"(printf 'x\n0\n1e-60\n4e-60\n' >small.csv)");
  EXPECT_THAT(succeed("tandem neighbors small.csv -k 1").out, testing::HasSubstr("1,0,0,1e-60\n2,0,1,"));
  EXPECT_TRUE(fails("tandem neighbors small.csv -k 1 --dtype float32", 1, "1e-60 is too small for float32"));
}

TEST_F(MagnitudesCommand, TheFarRowOutscoresThoseBesideTwins) {
  EXPECT_THAT(succeed("tandem outliers data/twins.csv -k 5 | sort -t, -k2 -g | tail -n 1").out,
              testing::StartsWith("40,"));
}

}  // namespace
}  // namespace tandem
