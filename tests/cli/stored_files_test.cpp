// What users stored with a release. tests/data/version_3/README.md lists the files.

#include <fmt/core.h>

#include <numbers>

#include "cli/program.h"
#include "io/formats/safetensors.h"
#include "tandem/model/saved_index.h"

namespace tandem {
namespace {

std::filesystem::path version_3() { return program_folder() / "test_data/version_3"; }

class StoredFileTest : public ProgramTest {
 protected:
  void SetUp() override { std::filesystem::create_directory_symlink(version_3(), path("stored")); }

  Table column(std::string_view file, const std::string& name) const {
    return choose_features(read_table(path(file)), {.columns = {name}});
  }
};

using CliStoredHaversine = StoredFileTest;

// The haversine formula gives these for the places nearest to 0.3 radians north, 3.1 east.
constexpr double nearest_angle = 0.18285397370246542, second_angle = 0.2036328747843572;
constexpr double degrees_per_radian = 180 / std::numbers::pi;

TEST_F(CliStoredHaversine, AnIndexKeepsItsUnit) {
  for (const auto& [name, unit] : {std::pair{"command_line", degrees_per_radian}, {"python", 1.0}, {"library", 1.0}}) {
    SCOPED_TRACE(name);
    const std::string stored = fmt::format("stored/haversine/{}_index.tandem", name);
    file("query.csv", fmt::format("lat,lon\n{},{}\n", 0.3 * unit, 3.1 * unit));
    const std::vector<double> distances = {nearest_angle * unit, second_angle * unit};

    const Outcome outcome = succeed("tandem neighbors " + stored + " query.csv -k 2 -o found.csv");
    EXPECT_EQ(outcome.err.find("in radians, not degrees") != std::string::npos, unit == 1);
    EXPECT_THAT(numbers_of(column("found.csv", "row")), testing::ElementsAre(122, 181));
    EXPECT_TRUE(is_close(read_all(column("found.csv", "distance")), distances, 1e-13));

    const SavedIndex saved = SavedIndex::load(path(stored));
    const Neighbors found = saved.index.search(read_all(*saved.queries(read_table(path("query.csv")))), 2);
    EXPECT_THAT(found.indices.to_vector<Index>(), testing::ElementsAre(122, 181));
    EXPECT_TRUE(is_close(found.distances, distances, 1e-13));
  }
}

TEST_F(CliStoredHaversine, AModelKeepsItsUnit) {
  const std::vector<double> heights = numbers_of(column("stored/haversine/places.csv", "height"));
  for (const auto& [name, unit] : {std::pair{"command_line", degrees_per_radian}, {"python", 1.0}}) {
    SCOPED_TRACE(name);
    file("query.csv", fmt::format("lat,lon\n{},{}\n", 0.3 * unit, 3.1 * unit));
    succeed(fmt::format("tandem predict stored/haversine/{}_model.tandem query.csv -o found.csv", name));
    EXPECT_TRUE(is_close(read_all(column("found.csv", "prediction")), {(heights[122] + heights[181] + heights[78]) / 3},
                         1e-13));
  }
}

struct StoredRun {
  const char* name;
  const char* data;
  const char* options;
  bool classifies;
};

class CliStoredCheckpoint : public StoredFileTest, public testing::WithParamInterface<StoredRun> {};

TEST_P(CliStoredCheckpoint, ResumesToTheModelOfAnUnbrokenRun) {
  const auto [name, data, options, classifies] = GetParam();
  const std::string stored = fmt::format("stored/checkpoints/{}", name);
  succeed(fmt::format("tandem train stored/{} {} --resume {}.tandem --checkpoint later --log log.csv -o model", data,
                      options, stored));

  // A run that started afresh would log a time of its own.
  std::vector<double> first_times;
  for (const auto& [key, array] : read_safetensors(load_bytes(path(stored + ".tandem"))).tensors) {
    if (key.ends_with("/seconds")) first_times.push_back(array.at(0, 0));
  }
  EXPECT_THAT(first_times, testing::Contains(numbers_of(column("log.csv", "seconds")).front()));

  succeed(fmt::format("tandem predict model stored/{} --rows 0:5 {} -o found.csv", data,
                      classifies ? "--probabilities" : ""));
  const std::string numbers = classifies ? "1:" : "0";
  EXPECT_TRUE(is_close(read_all(column("found.csv", numbers)), numbers_of(column(stored + ".csv", numbers)), 1e-4));
}

INSTANTIATE_TEST_SUITE_P(
    Version3, CliStoredCheckpoint,
    testing::Values(StoredRun{"few_rows", "table.csv", "--columns x,y --target height --rows 0:60", false},
                    StoredRun{"precise", "table.csv", "--columns x,y --target height", false},
                    StoredRun{"noisy", "table.csv", "--columns x,y --target noisy", false},
                    StoredRun{"classes", "table.csv", "--columns x,y --target kind --rows 0:300", true},
                    StoredRun{"held_classes", "table.csv",
                              "--columns x,y --target kind --hidden 4 --dtype float64 --solver adam --iterations 60 "
                              "--validation 0.3 --anneal",
                              true},
                    StoredRun{"filled", "table.csv",
                              "--columns x,gappy --target height --hidden 4 --dtype float64 --solver rprop "
                              "--iterations 300 --validation 0.3 --missing fill",
                              false},
                    StoredRun{"images", "checkpoints/stripes.csv", "--target label --shape 8,8,1", true}),
    [](const auto& run) { return run.param.name; });

}  // namespace
}  // namespace tandem
