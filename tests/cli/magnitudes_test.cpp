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

TEST_F(MagnitudesCommand, TheFarRowOutscoresThoseBesideTwins) {
  EXPECT_THAT(succeed("tandem outliers data/twins.csv -k 5 | sort -t, -k2 -g | tail -n 1").out,
              testing::StartsWith("40,"));
}

}  // namespace
}  // namespace tandem
