#include <nlohmann/json.hpp>

#include "cli/program.h"

namespace tandem {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

using CliCompare = ProgramTest;
using CliBench = ProgramTest;

TEST_F(CliCompare, XorAgreesOnEveryDevice) {
  for (const std::string& device : test_devices()) {
    const Json result = Json::parse(succeed("tandem compare --json --values --against " + device).out);
    EXPECT_EQ(result["first"], "cpu float64");
    EXPECT_EQ(result["second"], device + " float32");
    EXPECT_EQ(result["iterations"].size(), 10);
    EXPECT_EQ(result["values"].size(), 11 * 17);
    EXPECT_EQ(result["values"][17]["first_update"], 0.1);
    EXPECT_EQ(result["agrees"], true);
  }
}

// PoCL takes further definitions for its compiler, which can make one of its own functions another.
TEST_F(CliCompare, AWrongBackEndIsFoundAndNamed) {
  const std::vector<std::string> names = test_devices();
  const auto pocl = std::ranges::find_if(
      names, [](const std::string& name) { return name.starts_with("opencl") && !Device(name).info().is_gpu; });
  if (pocl == names.end()) GTEST_SKIP() << "it needs PoCL";
  const auto compare_with = [&](const std::string& definition) {
    const Outcome outcome =
        shell("TANDEM_CACHE_DIR= POCL_EXTRA_BUILD_FLAGS=-D" + definition + " tandem compare --against " + *pocl);
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    return outcome.out;
  };
  EXPECT_THAT(compare_with("_cl_exp=_cl_exp2"), HasSubstr("at iteration 1, in the loss"));
  EXPECT_THAT(compare_with("_cl_fmin=_cl_fmax"), HasSubstr("at iteration 2, in the update values of layer 1"));
}

TEST_F(CliCompare, ItTakesATrainOrANeighborsCommand) {
  file("a.csv", "x,y\n0,0\n1.00000002,1\n1.00000001,3\n5,2\n");
  const Outcome trained =
      succeed("tandem compare --against cpu train a.csv --target y --solver lbfgs --iterations 3 -o m");
  EXPECT_THAT(trained.out, HasSubstr("cpu float32 agrees with cpu float64 within rounding, at each of 3 steps"));
  EXPECT_EQ(files_in_folder().size(), 1);
  EXPECT_THAT(succeed("cat a.csv | tandem compare neighbors - --radius 2 --against cpu").out, HasSubstr("bit for bit"));

  // Two rows become twins in float32.
  const Outcome tied = shell("tandem compare neighbors a.csv --columns x -k 1 --against cpu --against-dtype float32");
  EXPECT_EQ(tied.status, 3);
  EXPECT_THAT(tied.out,
              HasSubstr("For query 0 at rank 0, cpu float64 finds row 2 at 1.00000001, but cpu float32 finds row 1"));
  EXPECT_TRUE(fails("tandem compare train a.csv --target y --method knn", 2, "compare its neighbours"));
  EXPECT_TRUE(fails("tandem compare --against cuda:99", 1, "no device cuda:99"));
  EXPECT_TRUE(fails("tandem compare --steps 0", 2, "at least one iteration"));
}

TEST_F(CliBench, WithoutADriverThereIsANoteAndTheCpusFigures) {
  const std::string hidden = "CUDA_VISIBLE_DEVICES= OCL_ICD_VENDORS=. OCL_ICD_FILENAMES= ";
  const Json result = Json::parse(succeed(hidden + "tandem bench product --json").out);
  ASSERT_EQ(result["results"].size(), 1);
  EXPECT_EQ(result["results"][0]["times_cpu"], 1);
  EXPECT_GT(result["results"][0]["percent_of_peak"], 0);
  EXPECT_THAT(result["notes"].dump(), HasSubstr("OpenCL"));
  EXPECT_TRUE(fails(hidden + "tandem bench --tune", 1, "no device to tune"));
  EXPECT_TRUE(fails("tandem bench sorting", 2, "choose from encog"));
  EXPECT_TRUE(fails("tandem bench --group-size 100", 2, "64, 128 or 256"));
}

}  // namespace
}  // namespace tandem
