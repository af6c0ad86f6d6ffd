// The formats of other programs. Those that Python can write are tested against its writers, in test_formats.py.

#include <rapidcheck.h>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "fuzz/parsers.h"
#include "io/fixtures.h"
#include "io/formats/safetensors.h"
#include "tandem/io/column.h"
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
  static Table fault(const char* name) { return read_table(program_folder() / "test_data/faults" / name); }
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

TEST_F(Formats, ArffDeclaresItsColumns) {
  EXPECT_THAT(fault("small.arff").names(), ElementsAre("length", "kind"));
  EXPECT_THAT(numbers_of(fault("small.arff").select_columns({0})), ElementsAre(10.5, 22.5));

  const std::string header =
      "@RELATION 'a b'\r\n@attribute 'the id' integer\r\n% why\r\n@attribute\tgrade{1, 2}\r\n@attribute note STRING\r\n"
      "@attribute day date \"dd/MM/yyyy\"\r\n@data\r\n";
  const std::vector<Column> read =
      read_columns(table(header + "1237648720693755919, 2,'it\\'s, 5%',02/01/1970 % first\r\n%\r\n"
                                  "?,?,'?',?\r\n3\t1\t007\t\"03/01/1970\"\r\n"));
  EXPECT_EQ(read[0].name, "the id");
  EXPECT_THAT(read[0].values.to_vector<Index>(), ElementsAre(1237648720693755919, 0, 3));
  EXPECT_EQ(read[1].type, ColumnType::category);
  EXPECT_THAT(read[1].texts, ElementsAre("2", "1"));
  EXPECT_THAT(read[1].is_missing, ElementsAre(0, 1, 0));
  EXPECT_THAT(read[2].texts, ElementsAre("it's, 5%", "?", "007"));
  EXPECT_THAT(read[3].values.to_vector<Index>(), ElementsAre(86'400'000'000, 0, 172'800'000'000));

  EXPECT_TRUE(is_refused(header + "{0 1, 2 a}\n", "is sparse ARFF"));
  EXPECT_TRUE(is_refused(header + "1,2\n", "line 8: 2 values where the header has 4 attributes"));
  EXPECT_TRUE(is_refused(header + "1,2,'a,?\n", "is not closed"));
  EXPECT_TRUE(is_refused("@relation r\n@attribute bag relational\n", "line 2: '@attribute bag relational' is no"));
  EXPECT_TRUE(is_refused("@relation r\n@attribute a real\n", "is cut short"));
}

TEST_F(Formats, AStructsFieldsAreArrays) {
  const Table read = fault("st.mat");
  EXPECT_THAT(read.variables(), ElementsAre("data.X", "data.y"));
  EXPECT_EQ(numbers_of(read), numbers_of(fault("st.mat:data.X")));
  EXPECT_THAT(numbers_of(read.bundled_labels().value_or(read)), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(fault("st2.mat").rows(), 4);
  EXPECT_THAT(numbers_of(fault("st2.mat:fs")), ElementsAre(1000));
  EXPECT_THAT(numbers_of(table(mat_file({{"x", 1, {7}}, {"signal", 2, {1, 2}}}))), ElementsAre(1, 2));
}

TEST_F(Formats, FitsTextStaysText) {
  EXPECT_THAT(read_columns(fault("sid.fits"))[0].texts, testing::Contains("007"));
  EXPECT_EQ(read_columns(fault("flag.fits"))[0].type, ColumnType::text);
}

TEST_F(Formats, OthersAreNamedWithTheWayRound) {
  const std::vector<std::pair<std::string, std::string>> samples = {
      {"\x89PNG\r\n\x1a\n", "a PNG image, which Tandem does not read as a table; give its folder"},
      {"\xff\xd8\xff\xe0", "a JPEG image"},
      {"MM\0*"s, "a TIFF image"},
      {"%PDF-1.7\n", "a PDF document"},
      {"\x1f\x9d\x90", "packed with compress"},
      {"BZh11AY&SY", "packed with bzip2"},
      {"7z\xbc\xaf\x27\x1c", "a 7z archive"},
      {"CDF\1", "a netCDF file"},
      {"$FL2@(#) IBM SPSS", "an SPSS file"},
      {"<stata_dta><header>", "a Stata file"},
      {"r\2\1\0\2\0\3\0\0\0"s, "a Stata file"},
      {std::string(12, '\0') + "\xc2\xea\x81\x60", "a SAS file"},
      {gzipped("X\n\0\0\0\3"s), ".rds"},
      {gzipped("RDX3\nX\n\0\0\0\3"s), ".RData"},
      {"# .PCD v0.7 - Point Cloud Data file format\n", "a PCD point cloud"},
      {"VERSION .7\nFIELDS x y z\nSIZE 4 4 4\n", "a PCD point cloud"},
      {"[\n {\"x\": 1},\n {\"x\": 2}\n]\n", "is JSON"},
      {"{\"x\":1}\n{\"x\":2}\n", "is JSON"},
      {"\n<!DOCTYPE html>\n<html>", "an HTML page"},
      {raw_bytes<std::uint32_t>({0, 1, 1, 0, 2}) + "x\0"s + raw_bytes<double>({5}), "a MATLAB file of version 4"},
      {raw_bytes<std::uint32_t>({1000, 1, 1, 0, 2}, true) + "x\0"s + raw_bytes<double>({5}, true),
       "a MATLAB file of version 4"},
  };
  for (const auto& [content, name] : samples) EXPECT_TRUE(is_refused(content, name));
  for (const char* kind : {"model", "index", "clusters", "checkpoint"}) {
    write_safetensors(path("saved"), {{{"kind", kind}}, {}});
    EXPECT_TRUE(is_refused(read_file(path("saved")), kind + ", which Tandem does not read as a table"s));
  }
}

TEST_F(Formats, ATableIsNeverTakenForAnotherFormat) {
  for (const std::string header :
       {"[m],[s]", "{a},b", "CDF,PDF", "X,Y", "II*,MM", "%PDF,x", "<html5,x", "VERSION a,b", "7z,BZh"}) {
    EXPECT_THAT(numbers_of(table(header + "\n1,2\n3,4\n")), ElementsAre(1, 2, 3, 4)) << header;
  }
  EXPECT_EQ(table(std::string(256, 'a') + "mustard,b\n1," + std::string(300, '2') + "\n").rows(), 1);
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
