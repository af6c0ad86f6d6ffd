// The formats of other programs. Those that Python can write are tested against its writers, in test_formats.py.

#include <rapidcheck.h>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "fuzz/parsers.h"
#include "io/fixtures.h"
#include "tandem/io/nerv.h"
#include "tandem/io/result.h"

namespace tandem {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Formats : public FileTest {
 protected:
  testing::AssertionResult is_refused(std::string_view content, std::string_view part) const {
    return throws<Error>([&] { read_all(table(content)); }, part);
  }
  Table variable(const std::string& name) const { return read_table(path("data:" + name)); }
};

TEST_F(Formats, LibsvmTextHasFeaturesAndLabels) {
  const Table read = table("\xef\xbb\xbf# made by hand\r\n-1\r\n+1 qid:7 3:2.5\t1:1e-3 # \"one\r\n\r\n2 2:-4 \r\n");
  EXPECT_THAT(numbers_of(read), ElementsAre(0, 0, 0, 1e-3, 0, 2.5, 0, -4, 0));
  EXPECT_THAT(numbers_of(read.slice(1, 3).bundled_labels().value_or(read)), ElementsAre(1, 2));
  EXPECT_EQ(read.index_base(), 1);
  EXPECT_THAT(numbers_of(read.slice(2, 3).resized(4, 0)), ElementsAre(0, 0, -4, 0));
  EXPECT_EQ(read.resized(1).dropped_columns(), 2);
  EXPECT_TRUE(throws<DataError>([&] { table("1 0:1\n").resized(2, 1); }, "has the index 0"));

  EXPECT_TRUE(is_refused("1 1:1\n2 2:x\n", "line 2: '2:x' has no number"));
  EXPECT_TRUE(is_refused("1 1:1\n 2 2:1 2:3\n", "line 2: '2' is the index of two values"));
  EXPECT_TRUE(is_refused("1 1:1\n1:2 2:3\n", "'1:2' is not one label"));
  EXPECT_TRUE(is_refused("1 99999999999:1\n", "past the limit of 4194304 columns"));
  EXPECT_EQ(table("1 12:30\n2 13:00\n", {.delimiter = ' '}).text(0, 1), "12:30");
}

TEST_F(Formats, PlyVerticesAreReadAmongOtherElements) {
  const auto header = [](const std::string& format) {
    return "ply\r\nformat " + format +
           " 1.0\r\ncomment caf\xe9\r\nelement face 2\r\nproperty list uchar int16 corners\r\n"
           "element vertex 2\r\nproperty float x\r\nproperty float32 y\r\nelement edge 1\r\nproperty uchar "
           "a\r\nend_header\r\n";
  };
  std::vector<std::string> files = {header("ascii") + "1 7\r\n0\r\n1 2 \r\n3 4.5\r\n9\r\n"};
  for (const bool is_big : {false, true}) {
    files.push_back(header(is_big ? "binary_big_endian" : "binary_little_endian") + "\1ab\0"s +
                    raw_bytes<float>({1, 2, 3, 4.5}, is_big) + "z");
  }
  for (const std::string& content : files) {
    EXPECT_THAT(numbers_of(table(content)), ElementsAre(1, 2, 3, 4.5));
    EXPECT_THAT(numbers_of(table(content, {.encoding = "latin1"})), ElementsAre(1, 2, 3, 4.5));
    EXPECT_THAT(table(content).names(), ElementsAre("x", "y"));
    EXPECT_TRUE(is_refused(content.substr(0, content.size() - 10), "calls for 2 of 'vertex'"));
  }
  const std::string start = "ply\nformat ascii 1.0\nelement vertex ";
  EXPECT_TRUE(is_refused(start + "9000000000000\nproperty int x\nend_header\n1\n", "is cut short"));
  EXPECT_TRUE(is_refused(start + "1\nproperty int x\nend_header\n1\n2\n", "is too long"));
  EXPECT_TRUE(is_refused(start + "1\nproperty quad x\n", "line 4: 'property quad x' makes no sense"));
}

TEST_F(Formats, EncogsDataAreReadInBothLayouts) {
  const Table read = table("ENCOG-00" + raw_bytes<double>({2, 1, 1, 2, 3, 0.5, 4, 5, 6, 1}));
  EXPECT_THAT(numbers_of(read), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(numbers_of(variable("targets")), ElementsAre(3, 6));
  EXPECT_THAT(numbers_of(read.bundled_weights().value_or(read)), ElementsAre(0.5, 1));
  EXPECT_THAT(numbers_of(table("ENCOG-00" + raw_bytes<double>({2, 1, 1, 2, 3, 4, 5, 6}))), ElementsAre(1, 2, 4, 5));

  EXPECT_THAT(table("ENCOG-00" + raw_bytes<double>({1, 1, 1, 2, 3, 4, 5, 6})).notes(), ElementsAre(HasSubstr(":2010")));
  EXPECT_THAT(numbers_of(variable("2010")), ElementsAre(1, 3, 5));
  EXPECT_THAT(table("ENCOG-00" + raw_bytes<double>({1, 1, 1, 2, 0, 4, 5, 6})).notes(),
              ElementsAre(HasSubstr("no significance")));
  EXPECT_TRUE(is_refused("ENCOG-00" + raw_bytes<double>({2, 1, 1}), "ends within a row"));
  EXPECT_TRUE(is_refused("ENCOG-00" + raw_bytes<double>({1e18, 1}), "claims 1e+18 columns"));
}

TEST_F(Formats, NervsFilesAreReadAndNeverRun) {
  EXPECT_THAT(numbers_of(table("1 3\n0.50000000 0x1p1 -3 \n")), ElementsAre(0.5, 2, -3));
  EXPECT_THAT(numbers_of(table("1 2\n0.5 1.5 \n")), ElementsAre(0.5, 1.5));
  EXPECT_THAT(numbers_of(table("1 2\n3 4\n")), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(numbers_of(variable("matrix")), ElementsAre(3, 4));
  EXPECT_TRUE(is_refused("900000000000 3\n1 2 3\n", "ends after 3 of 900000000000 x 3"));
  EXPECT_TRUE(is_refused("1 3\n1 2 3\n4\n", "is too long"));

  const auto chunk = [](const std::string& body) { return fmt::format("[{:013}]\n{}", body.size() + 16, body); };
  const std::string first = chunk("{info={id=\"inner\",run=os.exit()},type=\"nerv.BiasParam\",id=\"b\"}\n1 1\n7 \n");
  EXPECT_THAT(numbers_of(table(first)), ElementsAre(7));
  EXPECT_THAT(numbers_of(table("[0000000000031]\r\n{id=\"b\"}\r\n1 1\r\n7")), ElementsAre(7));
  EXPECT_TRUE(is_refused(first + chunk("{[\"id\"] = 'w'}\n1 2\n8 9\n"), "holds 'b', 'w'; choose one"));
  EXPECT_THAT(numbers_of(variable("w")), ElementsAre(8, 9));
  EXPECT_TRUE(is_refused("[9999999999999]\n{}", "claims 9999999999999 bytes"));
}

TEST_F(Formats, DoubtfulTextIsSettledOrNoted) {
  EXPECT_THAT(numbers_of(table("0,1 0,75\n2,5 3,25\n")), ElementsAre(0.1, 0.75, 2.5, 3.25));
  EXPECT_THAT(table("\"a\" \"b\"\n\"1\" 2 3\n\"2\" 4 5\n").names(), ElementsAre("", "a", "b"));
  EXPECT_THAT(table("land,19,20\na,0.5,1.5\nb,0.5,2.5\nc,1.5,0.5\n").notes(), ElementsAre(HasSubstr("--header yes")));
  EXPECT_THAT(table("5 2\n1.5 2.5\n").notes(), ElementsAre(HasSubstr(":matrix")));
  EXPECT_TRUE(is_refused("1,2 1:5 3:1\n", "'1,2' is not one label"));
  EXPECT_THAT(numbers_of(read_labels(file("y", "y\n1,5\n2,5\n"), table("7\n8\n"), {.decimal = ','})),
              ElementsAre(1.5, 2.5));
}

TEST_F(Formats, OthersAreNamedWithTheWayRound) {
  EXPECT_TRUE(is_refused("PAR1\x15\4", "a Parquet file, which Tandem does not read as a table; convert it to CSV"));
  EXPECT_TRUE(is_refused("\xd0\xcf\x11\xe0", "an Excel workbook"));
  const std::string five("\0\0\0\0\1\0\0\0\1\0\0\0\0\0\0\0\2\0\0\0x\0\0\0\0\0\0\0\x14\x40", 30);
  EXPECT_TRUE(is_refused(five, "a MATLAB file of version 4"));
}

TEST_F(Formats, WhatIsWrittenReadsBackExactly) {
  EXPECT_TRUE(rc::check([&] {
    const Index rows = *rc::gen::inRange(1, 5);
    const Index cols = *rc::gen::inRange(1, 5);
    const auto finite = rc::gen::suchThat(rc::gen::map(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()),
                                                       [](std::uint64_t bits) { return std::bit_cast<double>(bits); }),
                                          [](double value) { return std::isfinite(value); });
    const auto values = *rc::gen::container<std::vector<double>>(
        rows * cols, rc::gen::oneOf(finite, rc::gen::cast<double>(rc::gen::inRange(-3, 4))));
    const Matrix matrix(rows, cols, values);
    for (const char* name : {"a.csv", "a.npy", "a.npz"}) {
      const auto writer = create_result(path(name), rows, {{"values"}});
      writer->write(0, std::span(&matrix, 1));
      writer->commit();
    }
    write_nerv_matrix(path("matrix"), matrix);
    write_nerv_chunks(path("chunks"), {{"first", matrix.row(0)}, {"a \"b\"\\\n", matrix}});
    for (const char* name : {"a.csv", "a.npy", "a.npz", "matrix", "chunks:a \"b\"\\\n"}) {
      RC_ASSERT(numbers_of(read_table(path(name))) == values);
    }
  }));
}

std::vector<std::filesystem::path> stored(const char* folder) {
  const std::filesystem::directory_iterator entries(program_folder() / "test_data" / folder);
  return {begin(entries), end(entries)};
}

TEST(FuzzInputs, EverySeedIsSoundAndEveryFindIsFixed) {
  for (const std::filesystem::path& seed : stored("samples")) EXPECT_GE(try_every_parser(read_file(seed)), 1) << seed;
  for (const std::filesystem::path& find : stored("fuzz_finds"))
    EXPECT_NO_THROW(try_every_parser(read_file(find))) << find;
}

void expect_values(const Table& read, const nlohmann::json& values) {
  const std::vector<double> found = read.read_or_nan(0, read.rows()).to_vector<double>();
  ASSERT_EQ(found.size(), values.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_TRUE(values[i].is_null() ? std::isnan(found[i]) : found[i] == values[i].get<double>()) << "value " << i;
  }
}

TEST(PublicSamples, ReadAsTheirReferenceReadersDo) {
  if (public_data().empty()) GTEST_SKIP() << "TANDEM_TEST_DATA is not set";
  int files = 0;
  for (const char* format : {"csv", "npy", "mat", "svmlight"}) {
    const std::filesystem::path folder = public_data() / "formats" / format;
    const auto samples = nlohmann::json::parse(read_file(folder / "expected.json"));
    for (const auto& sample : samples.items()) {
      ++files;
      for (const nlohmann::json& array : sample.value()["variables"]) {
        const std::string name =
            sample.key() + (array["variable"].is_null() ? "" : ":" + array["variable"].get<std::string>());
        SCOPED_TRACE(name);
        const Table read = read_table(folder / name);
        EXPECT_EQ(read.names(), sample.value().value("columns", std::vector<std::string>()));
        EXPECT_EQ(read.rows(), array["shape"][0].get<Index>());
        expect_values(read, array["values"]);
      }
    }
  }
  EXPECT_GE(files, 26);
}

}  // namespace
}  // namespace tandem
