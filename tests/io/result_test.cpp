#include "tandem/io/internal/result.h"

#include <zip.h>

#include <bit>
#include <cmath>

#include "core/random.h"
#include "io/fixtures.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Result : public FileTest {
 protected:
  // In two blocks.
  std::filesystem::path write(std::string_view name, const std::vector<ResultPart>& parts,
                              const std::vector<Matrix>& matrices) const {
    const Index rows = matrices[0].rows();
    const std::unique_ptr<ResultWriter> writer = create_result(path(name), rows, parts);
    for (const auto& [begin, end] : {std::pair<Index, Index>(0, rows / 2), {rows / 2, rows}}) {
      std::vector<Matrix> block = matrices;
      for (Matrix& part : block) part = part.slice(begin, end);
      writer->write(begin, block);
    }
    writer->commit();
    return path(name);
  }

  const Matrix indices{2, 2, std::vector<Index>{1, 2, 3, 4}};
  const Matrix distances{2, 1, std::vector<float>{0.1F, 2}};
};

std::string member_of(const std::filesystem::path& path, const char* name) {
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open(path.c_str(), ZIP_CHECKCONS, nullptr), zip_discard);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen(archive.get(), name, 0), zip_fclose);
  std::string content(4096, '\0');
  content.resize(zip_fread(member.get(), content.data(), content.size()));
  return content;
}

TEST_F(Result, AnyNumberReadsBackExactly) {
  Random random(3);
  const Matrix values(30'000, 3, Dtype::float64);
  values.generate([&](Index, Index) {
    const auto value = std::bit_cast<double>(random.bits());
    return std::isfinite(value) ? value : 0;
  });
  for (const char* name : {"out.csv", "out.npy"}) {
    EXPECT_EQ(numbers_of(read_table(write(name, {{"x"}}, {values}))), values.to_vector<double>()) << name;
  }
}

TEST_F(Result, CsvHasAHeadingForEachColumn) {
  EXPECT_EQ(read_file(write("out.csv", {{"i", {"a", "b"}}, {"d"}}, {indices, distances})), "a,b,d\n1,2,0.1\n3,4,2\n");
  EXPECT_EQ(read_file(write("none.csv", {{"i"}}, {indices.slice(0, 0)})), "i_0,i_1\n");
}

TEST_F(Result, TextStaysText) {
  const Table texts(std::vector<std::string>{"a,b", "say \"hi\"", "=1+1", "@me", "-3.5", "-x", "#1", "", "007"});
  const Matrix rows(texts.rows(), 1, Dtype::int64);
  rows.generate([](Index row, Index) { return static_cast<double>(row); });
  EXPECT_EQ(read_file(write("out.csv", {{.name = "+name", .texts = texts}}, {rows})),
            "'+name\n\"a,b\"\n\"say \"\"hi\"\"\"\n'=1+1\n'@me\n-3.5\n'-x\n\"#1\"\n\"\"\n007\n");
  const Table array = read_table(write("out.npy", {{.name = "name", .texts = texts}}, {rows}));
  for (Index row = 0; row < texts.rows(); ++row) EXPECT_EQ(array.text(row, 0), texts.text(row, 0));
}

TEST_F(Result, SeveralPartsInANpyAreRecords) {
  const Table ids(std::vector<std::string>{"1237648720693755919", "5"});
  const std::filesystem::path written = write("out.npy", {{.name = "größe", .texts = ids}, {"i"}, {"d"}},
                                              {Matrix(2, 1, std::vector<Index>{1, 0}), indices, distances});
  EXPECT_THAT(read_file(written), HasSubstr("('größe', '<i8', ())"));
  const Table read = read_table(written);
  EXPECT_THAT(read.names(), ElementsAre("größe", "i_0", "i_1", "d"));
  EXPECT_EQ(read.text(1, 0), "1237648720693755919");
  EXPECT_THAT(numbers_of(read.select_columns({2, 3})), ElementsAre(2, 0.1F, 4, 2));
}

TEST_F(Result, ANpzHoldsANpyForEachPart) {
  const std::filesystem::path archive = write("out.npz", {{"i"}, {"d"}}, {indices, distances});
  EXPECT_THAT(files_in_folder(), ElementsAre("out.npz"));
  EXPECT_EQ(member_of(archive, "i.npy"), npy_file("'<i8'", "(2,2,)", raw_bytes<Index>({1, 2, 3, 4})));
  EXPECT_EQ(member_of(archive, "d.npy"), npy_file("'<f4'", "(2,)", raw_bytes<float>({0.1F, 2})));
}

TEST_F(Result, AnUnfinishedResultLeavesTheOldFileAlone) {
  for (const char* name : {"out.csv", "out.npy", "out.npz"}) {
    {
      const std::unique_ptr<ResultWriter> writer = create_result(file(name, "old"), 3, {{"i"}});
      writer->write(0, {&indices, 1});
      EXPECT_TRUE(throws<ShapeError>([&] { writer->write(2, {&indices, 1}); }, "from row 2 of 3"));
      EXPECT_TRUE(throws<ShapeError>([&] { writer->commit(); }, "2 of 3 rows"));
    }
    EXPECT_EQ(read_file(path(name)), "old");
  }
  EXPECT_EQ(files_in_folder().size(), 3);
}

TEST_F(Result, ARefusedFirstBlockSettlesNothing) {
  const std::unique_ptr<ResultWriter> writer = create_result(path("out.csv"), 2, {{"i", {"a", "b"}}, {"d"}});
  const std::vector<Matrix> swapped = {distances, indices};
  const std::vector<Matrix> block = {indices, distances};
  EXPECT_TRUE(throws<ShapeError>([&] { writer->write(0, swapped); }, "does not fit"));
  writer->write(0, block);
  writer->commit();
  EXPECT_EQ(read_file(path("out.csv")), "a,b,d\n1,2,0.1\n3,4,2\n");
}

TEST_F(Result, ABadOutputIsFoundBeforehand) {
  const std::filesystem::path input = file("in.csv", "1\n");
  EXPECT_TRUE(throws<FileError>([&] { check_output(path("absent/out.csv")); }, "cannot write"));
  EXPECT_TRUE(throws<FileError>([&] { check_output(path("")); }, "Is a directory"));
  EXPECT_TRUE(throws<OptionError>([&] { check_output(path("./in.csv"), {input}); }, "also an input"));
  EXPECT_TRUE(throws<OptionError>([&] { result_format("out.xlsx"); }, ".csv, .npy or .npz"));
  check_output(path("out.csv"), {input});
  EXPECT_THAT(files_in_folder(), ElementsAre("in.csv"));
}

}  // namespace
}  // namespace tandem
