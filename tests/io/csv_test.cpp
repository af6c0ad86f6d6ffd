#include "core/random.h"
#include "io/fixtures.h"
#include "tandem/io/choose.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Csv : public FileTest {
 protected:
  template <class Kind = DataError>
  testing::AssertionResult is_refused(std::string_view content, std::string_view part,
                                      const TextOptions& options = {}) const {
    return throws<Kind>([&] { numbers_of(table(content, options)); }, part);
  }
};

TEST_F(Csv, EveryWayOfSavingATableReadsTheSame) {
  const std::string clean = "x,y\n1.5,-2\n3,0.25\n";
  for (const std::string& content : std::vector<std::string>{
           clean,
           gzipped(clean),
           gzipped("x,y\n1.5,") + gzipped("-2\n3,0.25\n"),
           "\xef\xbb\xbf" + clean,
           "x,y\r\n1.5,-2\r\n3,0.25\r\n",
           "x,y\r1.5,-2\r3,0.25",
           "x,y\n1.5,-2\r\n3,0.25\r",
           "\"x\",\"y\"\n\"1.5\",\"-2\"\n\"3\",\"0.25\"\n",
           "x , y\n 1.5 , -2\n+3,\t.25\n",
           "x,y\n15e-1,-2.0\n3.,2.5E-01\n",
           "x;y\n1.5;-2\n3;0.25\n",
           "x;y\n1,5;-2\n3;0,25\n",
           "x,y\n\"1,5\",-2\n3,\"0,25\"\n",
           "x\ty\n1.5\t-2\n3\t0.25\n",
           "x\ty\n1,5\t-2\n3\t0,25\n",
           "x|y\n1.5|-2\n3|0.25\n",
           "  x     y\n  1.5  -2  \n  3 \t 0.25\n",
           "# x,y\n1.5,-2\n3,0.25\n",
           "# made on Monday by me\n#x y\n1.5 -2\n3 0.25\n",
           "# \"x\",\"y\"\n1.5,-2\n3,0.25\n",
           "# it's 5\" long\nx,y\n1.5,-2\n# a remark\n3,0.25\n",
           "\nx,y\n\n1.5,-2\n   \n3,0.25\n,\n\n",
           "x,y,\n1.5,-2,\n3,0.25,\n",
           "x,y\n1.5,-2,,\n3,0.25,\n",
           "sep=;\nx;y\n1.5;-2\n3;0.25\n",
           "Results of 2020\n\nx,y\n1.5,-2\n3,0.25\n",
           "Results,\nx,y\n1.5,-2\n3,0.25\n",
       }) {
    SCOPED_TRACE(content);
    const Table read = table(content);
    EXPECT_THAT(read.names(), ElementsAre("x", "y"));
    EXPECT_THAT(numbers_of(read), ElementsAre(1.5, -2, 3, 0.25));
  }
}

TEST_F(Csv, AFirstLineOfDataIsNoHeader) {
  EXPECT_EQ(table("1,2\n3,4\n").rows(), 2);
  EXPECT_EQ(table("T,2,8\nI,5,12\n").rows(), 2);
  EXPECT_EQ(table("0,1,2\n0,1,3\n0,1,4\n0,1,5\n").rows(), 4);
  EXPECT_EQ(table("NA,cat\n1,dog\n2,dog\n").rows(), 3);
  EXPECT_THAT(numbers_of(table("1,5;2,5\n3,5;4\n")), ElementsAre(1.5, 2.5, 3.5, 4));
  EXPECT_THAT(numbers_of(table("7")), ElementsAre(7));
}

TEST_F(Csv, KnowsTheHeadersThatPandasWrites) {
  const Table read = table(",0,1,2\n0,0.5,1.0,2.0\n1,0.5,1.0,2.0\n2,0.5,1.0,2.0\n");
  EXPECT_EQ(read.rows(), 3);
  EXPECT_THAT(choose_features(read, {}).names(), ElementsAre("0", "1", "2"));
}

TEST_F(Csv, OptionsOverruleDetection) {
  EXPECT_THAT(table("2019,2020\n1,2\n", {.header = true}).names(), ElementsAre("2019", "2020"));
  EXPECT_EQ(table("a,b\n1,2\n", {.header = false}).rows(), 2);
  EXPECT_THAT(numbers_of(table("1:2\n3:4\n", {.delimiter = ':'})), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(numbers_of(table("1,5\n3,25\n", {.decimal = ','})), ElementsAre(1.5, 3.25));
  EXPECT_THAT(table("a,b\n1,2\n", {.names = {"u", "v"}}).names(), ElementsAre("u", "v"));
  EXPECT_THAT(numbers_of(table("# a,b\n1,2\n", {.header = true})), ElementsAre(1, 2));
  EXPECT_TRUE(is_refused("1,2\n", "has 2 columns, but --names gives 1", {.names = {"u"}}));
  EXPECT_TRUE(is_refused<OptionError>("1,2\n", "cannot be a delimiter", {.delimiter = '"'}));
}

TEST_F(Csv, ACommentWithTooFewNamesIsReportedAndNotUsed) {
  const Table read = table("#a b\n1 2 3\n");
  EXPECT_THAT(read.names(), IsEmpty());
  EXPECT_THAT(read.notes(), ElementsAre(HasSubstr("2 names for 3 columns")));
}

TEST_F(Csv, WhatMayNotBeDataIsReported) {
  EXPECT_THAT(table("Sales\nshop,x\na,1\n# b,2\nc,3\nTotal,9\n").notes(),
              ElementsAre("skipped 1 line above the header", HasSubstr("'Total', is data"),
                          "skipped 1 comment line among the data"));
}

TEST_F(Csv, QuotedTextKeepsItsSeparatorsQuotesAndLines) {
  const Table read = table("name,x\n\"a, \"\"b\"\"\nc\",1\n5\" nail,2\n\"#3\",3\n");
  ASSERT_EQ(read.rows(), 3);
  EXPECT_EQ(read.text(0, 0), "a, \"b\"\nc");
  EXPECT_EQ(read.text(1, 0), "5\" nail");
  EXPECT_EQ(read.text(2, 0), "#3");
  EXPECT_THAT(read.locate(1, 1), testing::EndsWith("line 4, column 1 ('x')"));
}

TEST_F(Csv, QuotedLinesMayCrossTheBordersBetweenTasks) {
  constexpr Index rows = 100'000;
  Random random(1);
  std::string content = "note,x\r\n";
  std::vector<double> expected;
  for (Index row = 0; row < rows; ++row) {
    content += '"';
    for (Index line = random.below(20); line > 0; --line) content += "a,7\r\n";
    content += "\"," + std::to_string(row) + "\r\n";
    expected.push_back(static_cast<double>(row));
  }
  EXPECT_EQ(numbers_of(table(content).select_columns({1})), expected);
}

TEST_F(Csv, OtherEncodingsAreReadWhenNamed) {
  const std::string latin =
      "gr\xf6\xdf"
      "e,x\n1,2\n";
  EXPECT_EQ(table(latin, {.encoding = "latin1"}).names()[0], "größe");
  EXPECT_TRUE(is_refused(latin, "--encoding"));

  const std::string wide(
      "\xff\xfex\0\n\0"
      "7\0\n\0",
      10);
  EXPECT_THAT(numbers_of(table(wide, {.encoding = "utf-16"})), ElementsAre(7));
  EXPECT_TRUE(is_refused(wide, "--encoding utf-16"));
  EXPECT_TRUE(is_refused(latin, "is not ascii text at byte 2", {.encoding = "ascii"}));
  EXPECT_TRUE(is_refused<OptionError>(latin, "unknown encoding", {.encoding = "klingon"}));
}

TEST_F(Csv, ABadCellIsNamedByLineAndColumn) {
  const std::string start = "x,y\n1,2\n\n3,4\n";
  EXPECT_TRUE(is_refused(start + "5,six\n", "data, line 5, column 1 ('y'): 'six' is not a number"));
  EXPECT_TRUE(is_refused(start + "5,6x\n", "'6x' is not a number"));
  EXPECT_TRUE(is_refused(start + "5,\n", "line 5, column 1 ('y'): the value is missing"));
  EXPECT_TRUE(is_refused(start + "5,NaN\n", "the value is missing ('NaN')"));
  EXPECT_TRUE(is_refused(start + "#N/A,6\n", "line 5, column 0"));
  EXPECT_TRUE(is_refused(start + "5,1e999\n", "'1e999' is not a finite number"));
  EXPECT_TRUE(is_refused(start + "5,\x1b[0m\n", "'\\x1b[0m'"));
  EXPECT_TRUE(is_refused(start + "5\n", "line 5: 1 field where the header has 2"));
  EXPECT_TRUE(is_refused(start + "5,6,7\n", "line 5: 3 fields where the header has 2"));
  EXPECT_TRUE(is_refused(start + "5,\"6\n7,8\n", "line 5: the quote"));
}

TEST_F(Csv, AnAmbiguousFileIsRefusedWithTheOptionThatSettlesIt) {
  EXPECT_TRUE(is_refused("x\ty\n1,234\t5\n", "pass --decimal ,"));
  EXPECT_TRUE(is_refused("x;y\n1,5;2,5\n1.25;1\n", "pass --decimal ."));
  EXPECT_TRUE(is_refused("id,2020\n1,2\n", "pass --header yes"));
  EXPECT_TRUE(is_refused("a,1\nb,2\n", "pass --ignore 0"));
}

TEST_F(Csv, WhatIsNoTableIsRefused) {
  const std::string packed = gzipped("x,y\n1,2\n");
  EXPECT_TRUE(is_refused("", "data is empty"));
  EXPECT_TRUE(is_refused("# nothing\n\n", "data is empty"));
  EXPECT_TRUE(is_refused(packed.substr(0, packed.size() - 3), "is cut short"));
  EXPECT_TRUE(is_refused(packed + "rubbish", "is damaged"));
  EXPECT_TRUE(throws<FileError>([&] { read_table(path("absent.csv")); }, "absent.csv: No such file"));
  EXPECT_TRUE(throws<FileError>([&] { read_table(path("")); }, "is a folder, and reading its images needs"));
}

TEST_F(Csv, TheCountOfRowsShowsWhetherLabelsHaveAHeading) {
  const Table data = table("1\n2\n3\n").slice(1, 3);
  for (const char* content : {"cat\nbig dog\nbig dog\n", "kind\ncat\nbig dog\nbig dog\n"}) {
    const Table labels = read_labels(file("labels", content), data);
    ASSERT_EQ(labels.rows(), 2);
    EXPECT_EQ(labels.text(0, 0), "big dog");
  }
  EXPECT_TRUE(throws<ShapeError>([&] { read_labels(file("labels", "1\n2\n3\n4\n"), data); }, "has 4 rows, but"));
  const std::filesystem::path commas = file("labels", "1,5\n2,5\n3,5\n4,5\n");
  EXPECT_TRUE(throws<ShapeError>([&] { read_labels(commas, data, {.decimal = ','}); }, "has 4 rows, but"));
  EXPECT_EQ(read_labels(file("labels", "cat\n"), table("1\n")).text(0, 0), "cat");
}

}  // namespace
}  // namespace tandem
