#include <rapidcheck.h>

#include "io/cells/parse_cell.h"
#include "io/cells/tally.h"
#include "io/cells/time_cells.h"
#include "io/fixtures.h"
#include "tandem/io/column.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Spelled {
  std::string_view text;
  CellKind kind;
  double number;
};

void expect_cells(const std::vector<Spelled>& cases, const Spelling& spelling = {}) {
  for (const auto& [text, kind, number] : cases) {
    const Cell cell = parse_cell(text, spelling);
    EXPECT_EQ(cell.kind, kind) << text;
    EXPECT_EQ(cell.number, number) << text;
    EXPECT_EQ(cell.text, text);
  }
}

void expect_kind(CellKind kind, const std::vector<std::string_view>& texts, const Spelling& spelling = {}) {
  for (const std::string_view text : texts) EXPECT_EQ(parse_cell(text, spelling).kind, kind) << text;
}

Tally tally_of(const std::vector<std::string_view>& texts) {
  Tally tally;
  for (const std::string_view text : texts) tally.add(parse_cell(text));
  return tally;
}

TEST(Cells, NumbersHaveManySpellings) {
  using enum CellKind;
  expect_cells({{"-7", integer, -7},
                {"+7", integer, 7},
                {"7.0", real, 7},
                {"1e3", real, 1000},
                {"007", digits, 7},
                {"18446744073709551615", large_integer, 0x1p64},
                {"18446744073709551616", digits, 0x1p64},
                {"TRUE", boolean, 1},
                {"False", boolean, 0},
                {"1,200.50", real, 1200.5},
                {"1,234,567", integer, 1234567},
                {"12,34,567", integer, 1234567},
                {"1'200.5", real, 1200.5},
                {"1\u202f200", integer, 1200},
                {"\u22122.5e\u22123", real, -0.0025},
                {"-12.5 %", percent, -12.5},
                {"-$5", dollars, -5},
                {"$-5", dollars, -5},
                {"($1,200.50)", dollars, -1200.5},
                {"5\u00a0\u20ac", euros, 5},
                {"-0.25D+01", real, -2.5},
                {"12.5d0", real, 12.5},
                {"1.D-3", real, 0.001},
                {"0.2500-114", real, 0.25e-114}});
  expect_cells({{"1.200,50", real, 1200.5}, {"1.200", integer, 1200}, {"1,200", real, 1.2}, {"2,5%", percent, 2.5}},
               {',', true});
  EXPECT_EQ(parse_cell("9007199254740993").whole, 9'007'199'254'740'993);
  EXPECT_EQ(parse_cell("-9223372036854775808").whole, INT64_MIN);
}

TEST(Cells, TimesAreSeconds) {
  using enum CellKind;
  constexpr double leap_day = 1'709'164'800;
  expect_cells({{"2024-02-29", date, leap_day},
                {"2024/2/29", date, leap_day},
                {"29.02.2024", date, leap_day},
                {"2/29/2024", date, leap_day},
                {"29-Feb-2024", date, leap_day},
                {"Thursday, February 29, 2024", date, leap_day},
                {"01/01/1970", date, 0},
                {"1969-12-31 23:59:59.5", instant, -0.5},
                {"2024-02-29 12:30 AM", instant, leap_day + 1800},
                {"2024-02-29T01:00:00Z", utc_instant, leap_day + 3600},
                {"2024-02-29T01:00:00+01:00", utc_instant, leap_day},
                {"2024-02-29 00:00:00 -0530", utc_instant, leap_day + 19'800},
                {"Thu, 29 Feb 2024 00:00:00 GMT", utc_instant, leap_day},
                {"26:03:04", duration, 93'784},
                {"1:30 pm", duration, 48'600},
                {"-00:00:00.25", duration, -0.25},
                {"-1 days +23:00:00", duration, -3600},
                {"1 day, 2:03:04", duration, 93'784},
                {"P1DT2H3M4.5S", duration, 93'784.5}});
  expect_cells({{"1970-02", date, 31 * 86'400}, {"1970Q2", date, 90 * 86'400}});
  expect_cells({{"01/02/70", date, 31 * 86'400}, {"1970-01-02", date, 86'400}}, {.date_order = DateOrder::dmy});
  expect_cells({{"01/02/70", date, 86'400}}, {.date_order = DateOrder::mdy});
  expect_cells({{"70/01/02", date, 86'400}}, {.date_order = DateOrder::ymd});
}

TEST(Cells, WhatHasTwoReadingsHasNoValue) {
  expect_kind(CellKind::ambiguous_number, {"1,200", "1,5", "$1,200", "1.200,50"});
  expect_kind(CellKind::ambiguous_date, {"01/02/2024", "13/01/24", "2024-01-01 10:00 IST"});
}

TEST(Cells, NearMissesStayText) {
  expect_kind(CellKind::text, {"yes", "T", "-", "%", "$", "--5", "+-5", "5%%", "$5%", "(5)", "0x1F", "1_000", "5 kg"});
  expect_kind(CellKind::text, {"1,23,4", "1,2345.6", "1 23", "3D", "1D2", "2.5d", "10-200", "1.5-200", "10.25-100"});
  expect_kind(CellKind::text, {"1.2.10", "192.168.0.1", "555-123-4567", "2023-02-29", "2024-13-01", "2024-13", "May"});
  expect_kind(CellKind::text, {"1:2", "12:60", "13:00 pm", "P1M", "P53", "2 dayz", "2024-01-01 25:00", "2024-01-01x"});
  expect_kind(CellKind::text, {"2024-01-01 10:00 lunch", "2024-01-01 10:00+25:00", "2024-01-01 10:00+01:60"});
}

TEST(Cells, MarksForMissingValuesKeepTheirQuotes) {
  expect_kind(CellKind::null, {""});
  expect_kind(CellKind::mark, {"?", "N/A", "nan", "-nan", "NULL", "\\N", "#DIV/0!"});
  expect_kind(CellKind::bare_na, {"NA"});
  expect_kind(CellKind::infinite, {"inf", "-Infinity", "1e999"});
  EXPECT_EQ(parse_cell("NA", {}, /*is_quoted=*/true).kind, CellKind::quoted_mark);
}

TEST(Cells, TheirTextReadsBack) {
  const auto any_below = [](std::int64_t low, std::int64_t high) {
    return *rc::gen::resize(100, rc::gen::inRange(low, high));
  };
  EXPECT_TRUE(rc::check([&] {
    const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<std::int64_t>());
    constexpr TickUnit nanoseconds{.per_second = 1'000'000'000};
    // The days and seconds are those of the years 1 to 9999.
    for (const Cell& cell :
         {integer_cell(bits), unsigned_cell(bits), boolean_cell(bits % 2 == 0),
          time_cell(TimeKind::date, any_below(-719'162, 2'932'897), {.seconds = 86'400}),
          time_cell(TimeKind::instant, any_below(-62'135'596'800, 253'402'300'800), {}),
          time_cell(TimeKind::utc_instant, bits, nanoseconds), time_cell(TimeKind::duration, bits, nanoseconds),
          time_cell(TimeKind::duration, any_below(-5000, 5000), {.per_second = 1000})}) {
      const std::string text = cell_text(cell);
      const Cell read = parse_cell(text);
      RC_LOG() << text << '\n';
      RC_ASSERT(read.kind == cell.kind && read.number == cell.number);
      RC_ASSERT(read.whole == cell.whole && read.nanoseconds == cell.nanoseconds);
    }
    const auto real = std::bit_cast<double>(bits);
    if (!std::isnan(real)) RC_ASSERT(parse_cell(cell_text(real_cell(real))).number == real);
  }));
}

TEST(Cells, AColumnsTypeFollowsFromAllOfThem) {
  using enum ColumnType;
  EXPECT_EQ(tally_of({"1", "", "NA"}).type(), integer);
  EXPECT_EQ(tally_of({"1", "2.5"}).type(), real);
  EXPECT_EQ(tally_of({"true", "FALSE", ""}).type(), boolean);
  EXPECT_EQ(tally_of({"2020-01-01", "2020-01-01 10:00"}).type(), time);
  EXPECT_EQ(tally_of({"007", "12"}).type(), text);
  EXPECT_EQ(tally_of({"-1", "18446744073709551615"}).type(), text);
  EXPECT_EQ(tally_of({"12%", "0.12"}).type(), text);
  EXPECT_EQ(tally_of({"$1", "\u20ac1"}).type(), text);
  EXPECT_TRUE(tally_of({"cat", "dog", "true"}).holds_names());
  EXPECT_FALSE(tally_of({"1", "2", "three"}).holds_names());
  EXPECT_EQ(tally_of({"NA", "EU", "AS"}).summary().missing, 0);
  EXPECT_EQ(tally_of({"NA", "cat", "dog"}).summary().missing, 1);

  Tally sum = tally_of({"1", "?"});
  sum.add(tally_of({"-2.5", "inf"}));
  const ColumnSummary summary = sum.summary();
  EXPECT_EQ(std::tie(summary.type, summary.numbers, summary.missing, summary.min, summary.max),
            std::tuple(real, 2, 2, -2.5, 1));
}

class TypedTable : public FileTest {
 protected:
  Table mixed() const {
    return table(
        "id,code,name,ok,when,x\n"
        "9007199254740993,007,\"a \"\"b\"\"\",true,1970-01-01 00:00:01.5,1.5\n"
        "9007199254740992,12,NA,,1970-01-02,-9999\n"
        "5,12,cat,false,,\n");
  }
};

TEST_F(TypedTable, ColumnsKeepEveryDigit) {
  for (const Table& read : {mixed(), mixed().loaded()}) {
    const std::vector<Column> columns = read_columns(read);
    EXPECT_THAT(columns[0].values.to_vector<Index>(), ElementsAre(9'007'199'254'740'993, 9'007'199'254'740'992, 5));
    EXPECT_THAT(columns[1].texts, ElementsAre("007", "12", "12"));
    EXPECT_THAT(columns[2].texts, ElementsAre("a \"b\"", "", "cat"));
    EXPECT_THAT(columns[2].is_missing, ElementsAre(0, 1, 0));
    EXPECT_EQ(columns[3].type, ColumnType::boolean);
    EXPECT_THAT(columns[3].values.to_vector<Index>(), ElementsAre(1, 0, 0));
    EXPECT_THAT(columns[3].is_missing, ElementsAre(0, 1, 0));
    EXPECT_EQ(columns[4].time_kind, TimeKind::instant);
    EXPECT_THAT(columns[4].values.to_vector<Index>(), ElementsAre(1'500'000, 86'400'000'000, 0));
    EXPECT_THAT(columns[5].values.to_vector<double>(), ElementsAre(1.5, -9999, testing::IsNan()));
  }
  EXPECT_THAT(read_columns(read_table(program_folder() / "test_data/faults/na.csv"))[1].texts,
              ElementsAre("NA", "NA", "EU", "EU", "AS", "AS"));
}

TEST_F(TypedTable, ALoadedViewHasTheSameCells) {
  const Table read = table("a,b,c\n1,2%,x\n3,4%,y\n5,6%,z\n7,8%,w\n");
  EXPECT_THAT(numbers_of(read.slice(1, 4).loaded().select_columns({1, 0}).select_rows({2, 0})),
              ElementsAre(8, 7, 4, 3));
  const Table picked = read.select_rows({3, 0, 3}).select_columns({2, 1}).loaded();
  EXPECT_THAT(numbers_of(picked.select_columns({1})), ElementsAre(8, 2, 8));
  EXPECT_EQ(picked.text(1, 0), "x");
  EXPECT_EQ(picked.slice(0, 1).summarize()[1].min, 8);
  EXPECT_TRUE(throws<DataError>([&] { numbers_of(picked); }, "line 5, column 2 ('c'): 'w' is not a number"));
}

TEST_F(TypedTable, TheUserMayNameMissingValues) {
  const Table file = table("a,b,c\n-9999,99,NA\n99,-9999.0,none\n1,2,cat\n");
  for (const Table& read : {file, file.loaded()}) {
    const Table blanked = read.with_missing_values({"-9999", "b=99", "none"});
    for (const Table& view : {blanked, blanked.loaded()}) {
      const std::vector<ColumnSummary> summaries = view.summarize();
      EXPECT_EQ(std::tuple(summaries[0].missing, summaries[1].missing, summaries[2].missing), std::tuple(1, 2, 1));
      EXPECT_THAT(read_columns(view)[2].texts, ElementsAre("NA", "", "cat"));
      EXPECT_TRUE(throws<DataError>([&] { numbers_of(view.select_columns({0})); }, "missing ('-9999')"));
    }
  }
}

TEST_F(TypedTable, RowsAreChosenByValueInAnySpelling) {
  for (const Table& read : {mixed(), mixed().loaded()}) {
    const auto only_row = [&](Index col, std::string_view value) {
      const Table found = read.where(col, value);
      return found.rows() == 1 ? found.file_row(0) : -1;
    };
    EXPECT_EQ(only_row(0, "9007199254740992"), 1);
    EXPECT_EQ(only_row(1, "007"), 0);
    EXPECT_EQ(only_row(2, "a \"b\""), 0);
    EXPECT_EQ(only_row(3, "FALSE"), 2);
    EXPECT_EQ(only_row(4, "2 Jan 1970"), 1);
    EXPECT_EQ(only_row(5, "1.50"), 0);
  }
}

TEST_F(TypedTable, OneErrorListsEveryProblem) {
  const Table file = table("a,b,c,d,e\n1,x,5%,01/02/2020,1\n,y,0.5,03/04/2020,inf\n,z,6%,05/06/2020,2\n");
  for (const Table& read : {file, file.loaded()}) {
    EXPECT_THAT(
        [&] { numbers_of(read); },
        testing::ThrowsMessage<DataError>(testing::AllOf(
            HasSubstr("has 5 problems"), HasSubstr("line 3, column 0 ('a'): the value is missing, as in 1 more row"),
            HasSubstr("pass --ignore 1"), HasSubstr("'0.5' is not the same kind of quantity as '5%'"),
            HasSubstr("--date-order"), HasSubstr("'inf' is not a finite number"))));
    EXPECT_TRUE(throws<DataError>([&] { numbers_of(read.select_columns({2})); }, "not the same kind"));
  }
}

}  // namespace
}  // namespace tandem
