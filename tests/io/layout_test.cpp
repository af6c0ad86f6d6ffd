#include <fmt/core.h>

#include "distributed/ranks.h"
#include "io/fixtures.h"
#include "tandem/io/choose.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double start_of_2020 = 1'577'836'800;
constexpr double one_day = 86'400;

class Layout : public FileTest {
 protected:
  static Table stored(std::string_view name, const TextOptions& options = {}) {
    return read_table(program_folder() / "test_data/faults" / name, options);
  }

  std::vector<double> numbers(std::string_view content, const TextOptions& options = {}) const {
    return numbers_of(table(content, options));
  }

  std::vector<double> column(std::string_view content, Index col, const TextOptions& options = {}) const {
    return numbers_of(table(content, options).select_columns({col}));
  }

  testing::AssertionResult is_refused(std::string_view content, std::string_view part,
                                      const TextOptions& options = {}) const {
    return throws<DataError>([&] { numbers(content, options); }, part);
  }

  static std::string repeated(std::string_view line, Index count) {
    std::string text;
    for (Index i = 0; i < count; ++i) text += line;
    return text;
  }
};

TEST_F(Layout, FormattedNumbersAreValues) {
  EXPECT_THAT(numbers_of(stored("fd.dat")), ElementsAre(1, 0.25, 3, 2, 0.0005, 6, 3, 0.75, 9));
  EXPECT_THAT(numbers_of(stored("fe.dat")), ElementsAre(1, 0.25e-114, 2, 0.0005, 3, 0.75));
  EXPECT_THAT(numbers_of(stored("price.csv").slice(0, 1)), ElementsAre(7750.5, 7.75));
  EXPECT_THAT(numbers_of(stored("newprice.csv")), ElementsAre(1100.5));
  EXPECT_THAT(numbers_of(stored("pct.csv").slice(2, 3)), ElementsAre(2, 2));
  EXPECT_THAT(numbers_of(choose_features(stored("r.csv"), {})), ElementsAre(1.5, 1, 2.5, 0, 1e-4, 1));
  EXPECT_THAT(numbers("\u22121.5,true\n\u22122,false\n"), ElementsAre(-1.5, 1, -2, 0));
  EXPECT_THAT(numbers("12 %\n7 %\n"), ElementsAre(12, 7));
  EXPECT_THAT(numbers("price\n$1,200.50\n$3,000.00\n"), ElementsAre(1200.5, 3000));
  EXPECT_THAT(numbers("100 200\n300 400\n"), ElementsAre(100, 200, 300, 400));
}

TEST_F(Layout, TimesAreValues) {
  EXPECT_THAT(numbers("2020-01-01,5\n2020-01-02,6\n"), ElementsAre(start_of_2020, 5, start_of_2020 + one_day, 6));
  for (const char* content :
       {"2020-01-01 00:00:00\n2020-01-01 00:00:07\n", "Jan 1 2020\n2020-01-01 00:00:07\n",
        "start time\n2020-01-01 00:00:00\n2020-01-01 00:00:07\n", "when\nJan 1, 2020 00:00\nJan 1, 2020 00:00:07\n"}) {
    EXPECT_THAT(numbers(content), ElementsAre(start_of_2020, start_of_2020 + 7)) << content;
  }
  for (const char delimiter : {',', ';', '\t', '|'}) {
    EXPECT_THAT(numbers(fmt::format("2020-01-01 00:00:00{0}5\n2020-01-01 00:00:07{0}6\n", delimiter)),
                ElementsAre(start_of_2020, 5, start_of_2020 + 7, 6));
  }
}

TEST_F(Layout, OtherNumbersShowTheDecimalMark) {
  for (const char* content : {"1,200.50;3,400\n5;6\n", "1,200.50\t3,400\n5\t6\n", "1.200,50;3.400\n5;6\n",
                              "x,y\n\"1.200,50\",3.400\n5,6\n", "x,y\n1200.5,\"3,400\"\n5,6\n"}) {
    EXPECT_THAT(numbers(content), ElementsAre(1200.5, 3400, 5, 6)) << content;
  }
  EXPECT_THAT(numbers("1,200,300;4,500,600\n"), ElementsAre(1200300, 4500600));
  EXPECT_THAT(numbers("x;y\n1.234;1\n2.345;2\n"), ElementsAre(1.234, 1, 2.345, 2));
  EXPECT_THAT(numbers("x,y\n1.234,1\n987,2\n"), ElementsAre(1.234, 1, 987, 2));
}

TEST_F(Layout, AMarkThatMaySeparateThousandsIsNotGuessed) {
  for (const char* content : {"x;y\n1,234;1\n987;2\n", "x,y\n\"1,234\",1\n987,2\n", "x;y\n1.234;1\n987;2\n"}) {
    EXPECT_TRUE(is_refused(content, "only once its decimal mark is known")) << content;
  }
  EXPECT_THAT(column("x;y\n1.234;1\n987;2\n", 0, {.decimal = ','}), ElementsAre(1234, 987));
  EXPECT_THAT(column("x;y\n1.234;1\n987;2\n", 0, {.decimal = '.'}), ElementsAre(1.234, 987));
}

TEST_F(Layout, TheDecimalMarkMayFirstShowFarDown) {
  EXPECT_EQ(column(repeated("1;2\n", 5000) + "3;4,5\n", 1).back(), 4.5);
  EXPECT_EQ(column(repeated("1,2\n", 5000) + "3,\"4,5\"\n", 1).back(), 4.5);
  EXPECT_EQ(column(repeated("1,234\t2\n", 5000) + "3\t4.5\n", 0).front(), 1234);
  EXPECT_EQ(column(repeated("1,234\t2\n", 5000) + "3\t4,5\n", 0).front(), 1.234);
  EXPECT_TRUE(is_refused(repeated("987;2\n", 5000) + "1.234;4\n", "only once its decimal mark is known"));
}

TEST_F(Layout, EachColumnsDatesShowTheirOrder) {
  const double february = start_of_2020 + 31 * one_day;
  EXPECT_THAT(
      numbers("a,b\n01/02/2020,01/02/2020\n13/01/2020,01/13/2020\n"),
      ElementsAre(february, start_of_2020 + one_day, start_of_2020 + 12 * one_day, start_of_2020 + 12 * one_day));
  EXPECT_EQ(column(repeated("01.01.2020;1\n", 300) + repeated("01.02.2020;1\n", 300) + "13.02.2020;1\n", 0)[300],
            february);
  EXPECT_TRUE(is_refused("a\n01/02/2020\n03/04/2020\n", "--date-order"));
  EXPECT_TRUE(is_refused("a\n01/02/2020\n13/01/2020\n01/13/2020\n", "--date-order"));
  EXPECT_THAT(numbers("a\n01/02/20\n", {.date_order = DateOrder::dmy}), ElementsAre(february));
}

TEST_F(Layout, NumbersMayBeHeadings) {
  EXPECT_THAT(table("country,2019,2020\nA,5,7\nB,1900,40\n").names(), ElementsAre("country", "2019", "2020"));
  EXPECT_THAT(table("id,400,410\n1,0.5,0.6\n2,0.5,0.7\n3,0.1,0.2\n").names(), ElementsAre("id", "400", "410"));
  EXPECT_THAT(table("a,b,7\n1,2,3\n").names(), ElementsAre("a", "b", "7"));
  EXPECT_THAT(table("guess,true\n1.5,2\n").names(), ElementsAre("guess", "true"));
  EXPECT_THAT(table("land,1/22/20,1/23/20\nA,0,1\n").names(), ElementsAre("land", "1/22/20", "1/23/20"));
  EXPECT_THAT(table(",0,1\n0,5,6\n1,7,8\n").names(), ElementsAre("", "0", "1"));
  EXPECT_THAT(table("Births\nland,2019,2020\nA,5,7\nB,6,8\n").names(), ElementsAre("land", "2019", "2020"));
}

TEST_F(Layout, ADoubtfulFirstLineIsAskedAbout) {
  EXPECT_TRUE(throws<DataError>([] { stored("wav.csv"); }, "line 1: '400.5,410.5,420.5' may be a header or data"));
  EXPECT_THAT(stored("wav.csv", {.header = true}).names(), ElementsAre("400.5", "410.5", "420.5"));
  EXPECT_EQ(stored("wav.csv", {.header = false}).rows(), 4);
  for (const char* content : {"land,1990,2000\nA,5,7\n", "land,2020\nA,5\nB,7\nC,9\n", "x,7,3\n1,2,3\n4,5,6\n",
                              "0,1,2,3,4\n7,3,9,1,1\n2,8,0,5,5\n"}) {
    EXPECT_TRUE(throws<DataError>([&] { table(content); }, "--header yes or --header no")) << content;
  }
  EXPECT_EQ(table("-,7,3\n1,2,3\n", {.missing_values = {"-"}}).rows(), 2);
  EXPECT_THAT(numbers_of(read_labels(file("y", "x,7\n1,2\n"), table("5\n"))), ElementsAre(1, 2));
}

TEST_F(Layout, OrdinaryRowsAreNotAskedAbout) {
  for (const std::string_view content :
       {"1,2,3\n4,5,6\n7,8,9\n", "0,1,2,3,4\n5,6,7,8,9\n10,11,12,13,14\n", "100,200\n1,2\n2,1\n3,3\n",
        "ann,1990,1991\nbob,1985,2001\n", "2020,1,5.5\n2020,2,6.5\n", "0,0,0\n0.1,0.2,0.3\n0.2,0.3,0.1\n",
        "X,1,2\n7,3,4\nY,5,6\n8,1,1\n9,1,1\n", "true,1\n0,2\nfalse,3\n", "1000\n1\n2\n3\n"}) {
    const Table read = table(content);
    EXPECT_EQ(read.rows(), std::ranges::count(content, '\n')) << content;
    EXPECT_THAT(read.notes(), IsEmpty()) << content;
  }
}

TEST_F(Layout, AHashMayStartATextField) {
  EXPECT_THAT(column("colour,x\n#00ff00,1\n#ff0000,2\n", 1), ElementsAre(1, 2));
  EXPECT_THAT(column("#1001,1\n#1002,2\n", 1), ElementsAre(1, 2));
  EXPECT_THAT(column("#00ff00,1\nred,2\n#0000ff,3\n", 1), ElementsAre(1, 2, 3));
  EXPECT_THAT(column("#version,2\nid,x\na,1\n#b,2\n# c,3\n#well,really\n#end\n", 1), ElementsAre(1, 2));
  EXPECT_EQ(column("id,x\n" + repeated("a,1\n", 300) + "#b,2\n", 1).back(), 2);
  EXPECT_EQ(table("id,x\n" + repeated("#1001,1\n", 1000)).rows(), 1000);
  EXPECT_THAT(table("#id,x\na,1\n#b,2\n").names(), ElementsAre("id", "x"));

  const Table numeric = table("x,y\n1,2\n#3,4\n5,6\n");
  EXPECT_THAT(numbers_of(numeric), ElementsAre(1, 2, 5, 6));
  EXPECT_THAT(numeric.notes(), ElementsAre("skipped 1 comment line among the data"));
}

TEST_F(Layout, ALastRowOfSumsIsLeftOut) {
  for (const char* last : {"Total,4,3.75", "TOTAL:,4,", "\"Grand Total\",4,3.8", ",Sum,3.76", ",,\nTotal,4,4\n,,"}) {
    const Table read = table(std::string("shop,n,x\na,1,1.25\nb,3,2.5\n") + last, {.keeps_empty_rows = true});
    EXPECT_EQ(read.rows(), 2) << last;
    EXPECT_THAT(read.notes(), ElementsAre(HasSubstr("left out 1 row"))) << last;
  }
  EXPECT_THAT(numbers("year;x\n2019;1.200,5\n2020;1\nTotal;1.201,5\n"), ElementsAre(2019, 1200.5, 2020, 1));
  EXPECT_EQ(table("a,33%\nb,33%\nc,33%\nTotal,100%\n").rows(), 3);
  for (const char* last : {"Total,5,3.75", "Total,4,3.85", "Total,,", "Totality,4,3.75"}) {
    EXPECT_EQ(table(std::string("shop,n,x\na,1,1.25\nb,3,2.5\n") + last).rows(), 3) << last;
  }
}

TEST_F(Layout, ARowOfEmptyFieldsIsReportedOrKept) {
  EXPECT_THAT(numbers_of(stored("gap.csv")), ElementsAre(1, 1, 3, 3, 10, 10));
  EXPECT_THAT(stored("gap.csv").notes(), ElementsAre("left out 1 row of empty fields, on line 3"));
  const Table kept = stored("gap.csv", {.keeps_empty_rows = true});
  EXPECT_EQ(kept.rows(), 4);
  EXPECT_EQ(kept.summarize()[1].missing, 1);
  for (const bool keeps : {false, true}) {
    const Table read = table("x,y\n1,2\n\n3,4\n,\n,\n", {.keeps_empty_rows = keeps});
    EXPECT_EQ(read.rows(), 2);
    EXPECT_THAT(read.notes(), IsEmpty());
  }
}

TEST_F(Layout, UnitsAreNeitherNamesNorData) {
  const auto expect = [](const char* name, const std::vector<std::string>& names, Index rows, double last) {
    const Table read = stored(name);
    EXPECT_EQ(read.names(), names);
    EXPECT_EQ(read.rows(), rows) << name;
    EXPECT_EQ(numbers_of(read).back(), last) << name;
    EXPECT_THAT(read.notes(), Contains(HasSubstr("of units"))) << name;
  };
  expect("erddap.csv", {"latitude", "longitude", "sst"}, 3, 24.1);
  expect("vizier.tsv", {"RAJ2000", "DEJ2000", "Vmag"}, 3, 4);
  expect("ndbc.txt", {"YY", "MM", "DD", "hh", "WDIR", "WSPD", "PRES"}, 3, 1011.9);
  expect("toa5.dat", {"TIMESTAMP", "RECORD", "T"}, 2, 1.7);
  EXPECT_THAT(column("name,mass\n,[kg]\na,5\n", 1), ElementsAre(5));
  EXPECT_THAT(numbers(" x | y\n---+---\n 1 | 2\n 3 | 4\n(2 rows)\n"), ElementsAre(1, 2, 3, 4));
  for (const char* row : {"a,unknown,2", "a,n.a.,n.a.", "a,NA,", "a,-,-", "a,m,1", "a,none,pending"}) {
    EXPECT_EQ(table(fmt::format("id,x,y\n{}\nb,1,2\nc,3,4\n", row)).rows(), 3) << row;
  }
}

TEST_F(Layout, RepeatedHeadersAndFootersAreSkipped) {
  const Table joined = table("x,y\nm,s\n1,2\nx,y\nm,s\n3,4\n\xef\xbb\xbfx,y\nm,s\n5,6\n");
  EXPECT_THAT(numbers_of(joined), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(joined.notes(), Contains("skipped 4 repeated header lines among the data"));
  EXPECT_THAT(table("x,y\n1,2\n3,4\nSource: us,\n").notes(), ElementsAre("skipped 1 line below the data"));
  EXPECT_THAT(column("id,x\na,1\nb,2\nTotal,3\n\nMade by us\nAll rights reserved\n", 1), ElementsAre(1, 2));
  EXPECT_EQ(table("id,x\na,1\nb,2\nNew York,\n").rows(), 3);
  EXPECT_TRUE(is_refused("x,y\n1,2\n3,4\n5\n", "line 4: 1 field"));
}

TEST_F(Layout, InstrumentsPreamblesAreRead) {
  const std::vector<double> points = {1.5, 2.5, 3.5, 1.6, 2.5, 3.5, 1.9, 2.5, 3.5};
  EXPECT_EQ(stored("scan.pts").cols(), 7);
  EXPECT_EQ(numbers_of(choose_features(stored("scan.pts"), {})), points);
  EXPECT_EQ(numbers_of(stored("cc2.asc")), points);
  EXPECT_THAT(stored("cc2.asc").names(), ElementsAre("X", "Y", "Z"));
  EXPECT_THAT(stored("logger.lvm").names(), ElementsAre("X_Value", "A", "B"));
  EXPECT_THAT(numbers_of(stored("logger.lvm")), ElementsAre(0, 1.5, 2.5, 0.1, 1.6, 2.6, 0.2, 1.7, 2.9));
  EXPECT_THAT(numbers(read_file(program_folder() / "test_data/faults/logger.lvm") + "1\t2\t3\tvalve open\n"),
              Contains(3));
  EXPECT_THAT(stored("r_table_noq.txt").names(), ElementsAre("", "a", "b", "y"));
  EXPECT_THAT(numbers_of(choose_features(stored("r_table_noq.txt"), {}).slice(0, 1)), ElementsAre(1.5, 2, 3));
  EXPECT_TRUE(is_refused("3\n1 2 3\n4 5 6\n", "3 is not the count of the 2 rows below"));
  EXPECT_TRUE(is_refused("x,y\n1,5,2\n7,5,3\n", "3 fields where the header has 2"));
}

TEST_F(Layout, AnyOtherPreambleCanBeSkipped) {
  const std::string content = "Made \"today\n\n1 2 3 4\nx;y\n1;2\n3;4\n";
  EXPECT_THAT(numbers(content, {.skip_lines = 3}), ElementsAre(1, 2, 3, 4));
  EXPECT_TRUE(is_refused(content + "5;six\n", "line 7, column 1 ('y')", {.skip_lines = 3}));
  EXPECT_TRUE(is_refused(content, "is empty after 9 skipped lines", {.skip_lines = 9}));
  EXPECT_TRUE(is_refused("Run 7\n1,2,3\n4,5,6\n", "--skip-lines"));
  EXPECT_THAT(numbers("2 3\n1 2 3\n", {.skip_lines = 1}), ElementsAre(1, 2, 3));
  EXPECT_THAT(numbers("Results of the run\nx y\n1 2\n3 4\n"), ElementsAre(1, 2, 3, 4));
}

TEST_F(Layout, RanksThatShareAMappedFileAgree) {
  constexpr Index rows = 9000;
  const std::string header = "id,x,note\n";
  const std::string third = repeated("#7,1.5," + std::string(4000, 'a') + "\n", rows / 3);
  const auto shared = file("shared", header + third + header + third + ",,\n" + third + "Total,13500,\n");
  on_ranks(3, [&](const Cluster& cluster) {
    const Table read = read_shared_table(shared, {}, cluster);
    EXPECT_EQ(numbers_of(read.select_columns({1})), std::vector(rows, 1.5));
    EXPECT_THAT(read.notes(),
                ElementsAre(HasSubstr("'Total'"), HasSubstr("1 repeated header"), HasSubstr("line 6003")));
  });
}

}  // namespace
}  // namespace tandem
