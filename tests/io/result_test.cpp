#include "tandem/io/internal/result.h"

#include <zip.h>

#include <bit>
#include <cmath>

#include "core/random.h"
#include "distributed/ranks.h"
#include "io/fixtures.h"
#include "tandem/io/column.h"
#include "tandem/io/share.h"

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

  // Each column of `kept` as a part, for these of its rows.
  std::filesystem::path write_kept(std::string_view name, const Table& kept, const std::vector<Index>& rows) const {
    std::vector<ResultPart> parts;
    parts.reserve(kept.cols());
    for (Index col = 0; col < kept.cols(); ++col) {
      parts.push_back({.name = kept.names()[col], .texts = kept.select_columns({col})});
    }
    return write(name, parts, std::vector(parts.size(), Matrix(std::ssize(rows), 1, rows)));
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
  for (const char* name : {"out.csv", "out.npy", "out.csv.gz", "out.tsv", "out.fits", "out.ply"}) {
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

TEST_F(Result, OnlyFormulasAreDefused) {
  const auto written = [&](const std::string& text) {
    return read_file(write_kept("out.csv", Table(std::vector{text}, "a"), {0})).substr(2);
  };
  for (const std::string text : {"-05 23 28", "+41:16:09.4", "-12%", "-$5", "-1e-3", "-00:00:01.5"})
    EXPECT_EQ(written(text), text + "\n");
  EXPECT_EQ(written("-1,200.50"), "\"-1,200.50\"\n");
  for (const std::string text : {"-1+1", "--1", "+A1", "=1", "@1", "-2+cmd|x!A0"})
    EXPECT_EQ(written(text), "'" + text + "\n");
}

TEST_F(Result, CsvTellsAMissingCellFromTheTextNA) {
  const Table kept = table("name,x\nfirst,NA\n\"NA\",2\nNA,-9\n").with_missing_values({"-9"});
  EXPECT_EQ(read_file(write_kept("out.csv", kept, {0, 1, 2, -1})), "name,x\nfirst,NA\n\"NA\",2\nNA,-9\n,\n");
  EXPECT_EQ(read_file(write_kept("out.tsv", kept, {1})), "name\tx\n\"NA\"\t2\n");
  EXPECT_EQ(read_file(write_kept("out.csv", kept.select_columns({1}), {0, 1, -1})), "x\nNA\n2\n\"\"\n");
  const Table array = read_table(write_kept("out.npy", kept, {1, 0, -1}));
  EXPECT_THAT(read_columns(array)[1].is_missing, ElementsAre(0, 1, 1));
}

TEST_F(Result, GzipDependsOnTheContentAlone) {
  const Matrix values(100'000, 1, Dtype::float64);
  values.generate([](Index row, Index) { return static_cast<double>(row) / 7; });
  const std::unique_ptr<ResultWriter> writer = create_result(path("whole.csv.gz"), std::nullopt, {{"x"}});
  writer->write(0, {&values, 1});
  writer->commit();
  EXPECT_EQ(read_file(path("whole.csv.gz")), read_file(write("halves.csv.gz", {{"x"}}, {values})));
  EXPECT_LT(file_size(path("whole.csv.gz")), file_size(write("plain.csv", {{"x"}}, {values})) / 2);
}

TEST_F(Result, FitsKeepsTypesAndMissingValues) {
  const Table kept = table(
      "id,large,code,flag,mass,at\n"
      "-9223372036854775808,18446744073709551615,007,true,0.1,2024-02-29T12:00:00.000000001\n"
      "1237648720693755919,9223372036854775807,12,false,,\n");
  const std::vector<Column> read = read_columns(read_table(write_kept("out.fits", kept, {1, -1, 0})));
  EXPECT_THAT(read[0].values.to_vector<Index>(), ElementsAre(1237648720693755919, 0, INT64_MIN));
  EXPECT_TRUE(read[1].is_unsigned);
  EXPECT_THAT(read[1].values.to_vector<Index>(), ElementsAre(INT64_MAX, 0, -1));
  EXPECT_THAT(read[2].texts, ElementsAre("12", "", "007"));
  EXPECT_EQ(read[3].type, ColumnType::boolean);
  EXPECT_THAT(read[3].values.to_vector<Index>(), ElementsAre(0, 0, 1));
  for (int col = 0; col < 4; ++col) EXPECT_THAT(read[col].is_missing, ElementsAre(0, 1, 0)) << col;
  EXPECT_THAT(read[4].is_missing, ElementsAre(1, 1, 0));
  EXPECT_THAT(read[5].texts, ElementsAre("", "", "2024-02-29T12:00:00.000000001"));
}

TEST_F(Result, LabelsAreTypedOnlyIfTheyStayApart) {
  const auto written = [&](std::vector<std::string> labels) {
    return read_columns(read_table(write_kept("out.fits", Table(std::move(labels), "a"), {0, 1})))[0];
  };
  EXPECT_EQ(written({"-1", "1"}).type, ColumnType::integer);
  EXPECT_EQ(written({"False", "True"}).type, ColumnType::boolean);
  EXPECT_THAT(written({"1.1", "1.10"}).texts, ElementsAre("1.1", "1.10"));
  EXPECT_THAT(written({"1", "+1"}).texts, ElementsAre("1", "+1"));
}

TEST_F(Result, PlyHasAnExactTypeForEachColumn) {
  const Table kept =
      table("small,wide,gap,flag,at\n-7,9007199254740991,,true,2024-02-29T00:00:00.25\n8,1,2,false,1970-01-02\n");
  const std::filesystem::path written = write_kept("out.ply", kept, {0, 1});
  EXPECT_THAT(read_file(written),
              HasSubstr("element vertex 2\nproperty int small\nproperty double wide\nproperty double gap\n"
                        "property uchar flag\nproperty double at\nend_header\n"));
  EXPECT_THAT(read_table(written).read_or_nan(0, 2).to_vector<double>(),
              ElementsAre(-7, 9007199254740991, testing::IsNan(), 1, 1709164800.25, 8, 1, 2, 0, 86400));
  EXPECT_THAT(read_file(write("out.ply", {{"i"}, {"d"}}, {indices, distances})),
              HasSubstr("int i_1\nproperty float d\n"));
}

TEST_F(Result, WhatAFormatCannotHoldIsRefused) {
  const auto is_refused = [&](const char* name, const std::string& content, std::string_view part) {
    return throws<DataError>([&] { write_kept(name, table(content, {.header = true}), {0}); }, part);
  };
  EXPECT_TRUE(is_refused("out.fits", "a,b\nx,1\ngröße,2\n", "the column 'a' has 'größe'"));
  EXPECT_TRUE(is_refused("out.fits", "größe,b\n1,2\n", "a column is called 'größe'"));
  EXPECT_TRUE(is_refused("out.ply", "a,b\n1,007\n", "the column 'b' is text, which PLY cannot hold; write .csv"));
  EXPECT_TRUE(is_refused("out.ply", "a,b\n1,2\n9007199254740993,2\n", "'a' has values with more digits"));
  EXPECT_TRUE(is_refused("out.ply", "a,b\n1,2024-01-01T00:00:00.000000001\n", "'b' has values with more digits"));
  EXPECT_TRUE(is_refused("out.ply", "a b,c\n1,2\n", "'a b' needs another name"));
  EXPECT_THAT(files_in_folder(), ElementsAre("data"));
}

TEST_F(Result, AStreamTakesFitsOnlyWithItsCountOfRows) {
  for (const char* name : {"null.fits", "null.ply"}) {
    std::filesystem::create_symlink("/dev/null", path(name));
    EXPECT_TRUE(throws<FileError>([&] { create_result(path(name), std::nullopt, {{"i"}}); }, "must be a regular file"));
  }
  EXPECT_NO_THROW(write("null.fits", {{"i"}}, {indices}));
}

TEST_F(Result, AColumnGatheredFromRanksKeepsItsType) {
  const Table kept = table("code,id\n007,1237648720693755919\n12,\n13,5\n");
  write_kept("0.fits", kept, {1});
  write_kept("1.fits", kept, {2, -1});
  on_ranks(2, [&](const Cluster& cluster) {
    const TableShare share(path("{rank}.fits"), {}, cluster);
    const Column codes = read_columns(share.whole_column(0))[0];
    EXPECT_THAT(codes.texts, ElementsAre("12", "13", ""));
    EXPECT_THAT(codes.is_missing, ElementsAre(0, 0, 1));
    const Column ids = read_columns(share.whole_column(1))[0];
    EXPECT_THAT(ids.values.to_vector<Index>(), ElementsAre(0, 5, 0));
    EXPECT_THAT(ids.is_missing, ElementsAre(1, 0, 1));
  });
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
  for (const char* name : {"out.csv", "out.npy", "out.npz", "out.csv.gz", "out.fits", "out.ply"}) {
    {
      const std::unique_ptr<ResultWriter> writer = create_result(file(name, "old"), 3, {{"i"}});
      writer->write(0, {&indices, 1});
      EXPECT_TRUE(throws<ShapeError>([&] { writer->write(2, {&indices, 1}); }, "from row 2 of 3"));
      EXPECT_TRUE(throws<ShapeError>([&] { writer->commit(); }, "2 of 3 rows"));
    }
    EXPECT_EQ(read_file(path(name)), "old");
  }
  EXPECT_EQ(files_in_folder().size(), 6);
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
  EXPECT_TRUE(throws<OptionError>([&] { result_format("out.xlsx"); }, ".npy or .npz"));
  check_output(path("out.csv"), {input});
  EXPECT_THAT(files_in_folder(), ElementsAre("in.csv"));
}

}  // namespace
}  // namespace tandem
