#include "tandem/io/internal/choose.h"

#include "io/fixtures.h"

namespace tandem {
namespace {

using testing::ElementsAre;

using Choose = FileTest;

constexpr std::string_view stars = "id,ra,RA,dec,kind\n1,10,11,12,star\n2,20,21,22,qso\n3,30,31,NA,star\n";

TEST_F(Choose, ColumnsByNameNumberAndRange) {
  const Table read = table(stars);
  EXPECT_THAT(find_columns(read, {"RA", "ra", "DEC", "0", "-1"}), ElementsAre(2, 1, 3, 0, 4));
  EXPECT_THAT(find_columns(read, {"1:3", ":1", "-2:"}), ElementsAre(1, 2, 0, 3, 4));
  EXPECT_TRUE(throws<DataError>([&] { find_columns(read, {"Ra"}); }, "columns 1 and 2 are both named 'Ra'"));
  for (const char* absent : {"mass", "5", "-6", "3:9", "2:2", ""}) {
    EXPECT_FALSE(has_column(read, absent));
    EXPECT_TRUE(throws<DataError>([&] { find_columns(read, {absent}); }, "named 'id', 'ra', 'RA', 'dec', 'kind'"));
  }
}

TEST_F(Choose, FeaturesAreWhatHasNoOtherUse) {
  const Table read = table(stars);
  EXPECT_THAT(choose_features(read, {.ignore = {"RA"}, .keep = {"id"}, .target = {"kind"}}).names(),
              ElementsAre("ra", "dec"));
  EXPECT_THAT(choose_features(read, {.columns = {"dec", "0:2"}, .keep = {"id"}}).names(), ElementsAre("dec", "ra"));
  EXPECT_THAT(choose_features(read, {.columns = {"dec", "id"}, .keep = {"0"}}).names(), ElementsAre("dec", "id"));
  EXPECT_TRUE(throws<DataError>([&] { choose_features(read, {.ignore = {":"}}); }, "no column left"));
}

TEST_F(Choose, RowsKeepTheirPlaceInTheFile) {
  const Table read = table(stars);
  const Table chosen = choose_rows(read, "1:", {"kind=star"});
  ASSERT_EQ(chosen.rows(), 1);
  EXPECT_EQ(chosen.file_row(0), 2);
  EXPECT_TRUE(throws<DataError>([&] { chosen.read(0, 1); }, "line 4, column 3 ('dec')"));
  EXPECT_EQ(choose_rows(read, "", {"id=2.0"}).text(0, 4), "qso");
  EXPECT_EQ(choose_rows(read, ":-1").rows(), 2);
  EXPECT_TRUE(throws<ShapeError>([&] { choose_rows(read, "0:4"); }, "no rows 0:4: it has 3"));
  EXPECT_TRUE(throws<OptionError>([&] { choose_rows(read, "2"); }, "A:B"));
  EXPECT_TRUE(throws<OptionError>([&] { choose_rows(read, "", {"kind"}); }, "COLUMN=VALUE"));
  EXPECT_TRUE(throws<DataError>([&] { choose_rows(read, "", {"kind=moon"}); }, "no row where"));
}

TEST_F(Choose, LongIdentifiersAreComparedAsText) {
  EXPECT_EQ(table("1237648720693755918\n1237648720693755919\n").where(0, "1237648720693755919").rows(), 1);
}

TEST_F(Choose, ColumnsAreMatchedByNameOrElseByPosition) {
  const ColumnKeys keys = column_keys(table("label,x,y\n0,0,0\n").select_columns({1, 2}));
  for (const char* content : {"Y,extra,x\n2,9,1\n", "9,1,2\n", "1,2\n"}) {
    EXPECT_THAT(numbers_of(match_columns(table(content), keys)), ElementsAre(1, 2)) << content;
  }
  EXPECT_THAT(numbers_of(match_columns(table("1,2,9\n").select_columns({0, 1}), keys)), ElementsAre(1, 2));
  EXPECT_TRUE(throws<DataError>([&] { match_columns(table("x,z\n1,2\n"), keys); }, "no column 'y'"));
  EXPECT_TRUE(throws<ShapeError>([&] { match_columns(table("1,2,3,4\n"), keys); }, "4 columns where 2"));
}

TEST_F(Choose, NamesThatDifferOnlyInCaseNeedAColumnEach) {
  const ColumnKeys keys = column_keys(table("g,G\n0,0\n"));
  EXPECT_THAT(numbers_of(match_columns(table("G,g\n2,1\n"), keys)), ElementsAre(1, 2));
  EXPECT_TRUE(throws<DataError>([&] { match_columns(table("g,z\n1,2\n"), keys); }, "no column 'G'"));
}

TEST_F(Choose, ASummaryCountsNumbersTextsAndGaps) {
  const std::vector<ColumnSummary> columns = table(stars).summarize();
  EXPECT_THAT(columns[3], testing::FieldsAre(ColumnType::integer, 2, 0, 1, 12, 22, testing::_));
  EXPECT_THAT(columns[4], testing::FieldsAre(ColumnType::text, 0, 3, 0, 0, 0, testing::_));
}

TEST_F(Choose, ValuesInMemoryAreTablesToo) {
  const Table matrix(Matrix(2, 2, std::vector<std::int32_t>{1, 2, 3, 4}), {"a", "b"});
  EXPECT_THAT(numbers_of(choose_features(matrix, {.ignore = {"a"}})), ElementsAre(2, 4));
  EXPECT_EQ(Table(std::vector<std::string>{"cat", "dog"}).where(0, "dog").file_row(0), 1);
  EXPECT_EQ(read_all(Table(Matrix(0, 3))).cols(), 3);
}

}  // namespace
}  // namespace tandem
