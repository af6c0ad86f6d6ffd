#include <cmath>

#include "io/fixtures.h"
#include "io/storage/array_storage.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

using testing::ElementsAre;

class ArrayFile : public FileTest {
 protected:
  template <class T>
  void expect_type_is_read(const std::string& code, Dtype dtype) const {
    const T least = std::is_signed_v<T> ? -100 : 0;
    for (const bool is_big_endian : {false, true}) {
      const std::string description = (is_big_endian ? "'>" : "'<") + code + "'";
      const Table read = table(npy_file(description, "(2, 2)", raw_bytes<T>({least, 1, 2, 127}, is_big_endian)));
      EXPECT_THAT(numbers_of(read), ElementsAre(least, 1, 2, 127)) << description;
      EXPECT_EQ(read.dtype(), dtype) << description;
      EXPECT_EQ(read.text(1, 1), "127") << description;
    }
  }

  testing::AssertionResult is_refused(const std::string& content, std::string_view part) const {
    return throws<DataError>([&] { numbers_of(table(content)); }, part);
  }
};

TEST_F(ArrayFile, EveryNumericTypeIsReadInEitherByteOrder) {
  expect_type_is_read<std::int8_t>("i1", Dtype::float32);
  expect_type_is_read<std::uint8_t>("u1", Dtype::float32);
  expect_type_is_read<std::int16_t>("i2", Dtype::float32);
  expect_type_is_read<std::uint16_t>("u2", Dtype::float32);
  expect_type_is_read<std::int32_t>("i4", Dtype::float64);
  expect_type_is_read<std::uint32_t>("u4", Dtype::float64);
  expect_type_is_read<std::int64_t>("i8", Dtype::float64);
  expect_type_is_read<std::uint64_t>("u8", Dtype::float64);
  expect_type_is_read<float>("f4", Dtype::float32);
  expect_type_is_read<double>("f8", Dtype::float64);
  EXPECT_THAT(numbers_of(table(npy_file("'|b1'", "(2,)", {1, 0}))), ElementsAre(1, 0));
  EXPECT_THAT(numbers_of(table(npy_file("'<f2'", "(3,)", raw_bytes<std::uint16_t>({0xc100, 0x7bff, 1})))),
              ElementsAre(-2.5, 65504, 0x1p-24));
}

TEST_F(ArrayFile, FortranOrderIsFlattenedAsCOrderIs) {
  const std::string data = raw_bytes<float>({0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11});
  const Table read = table(npy_file("'<f4'", "(2, 2, 3)", data, /*is_fortran_order=*/true));
  EXPECT_EQ(read.cols(), 6);
  EXPECT_THAT(numbers_of(read), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST_F(ArrayFile, NativeRealsAreReadInPlaceAndOutliveTheTable) {
  Matrix last;
  {
    const Table read = table(npy_file("'<f8'", "(2, 2)", raw_bytes<double>({1, 2, 3, 4})));
    last = read.read(1, 2);
    EXPECT_EQ(last.values<double>().data(), &read.read(0, 2).values<double>()[2]);
  }
  EXPECT_THAT(last.to_vector<double>(), ElementsAre(3, 4));
}

TEST_F(ArrayFile, RecordsAreRowsWithNamedColumns) {
  const std::string record = std::string("QSO\0\0", 5) + raw_bytes<double>({0.5}) + "pad" +
                             raw_bytes<std::int16_t>({7, 8}) + raw_bytes<char32_t>({U'é', U'€'});
  const Table read = table(npy_file(
      "[('kind', '|S5'), ('z', '<f8'), ('', '|V3'), ('at', '<i2', (2,)), ('sign', '<U2')]", "(2,)", record + record));
  EXPECT_THAT(read.names(), ElementsAre("kind", "z", "at_0", "at_1", "sign"));
  EXPECT_THAT(numbers_of(read.select_columns({1, 3})), ElementsAre(0.5, 8, 0.5, 8));
  EXPECT_EQ(read.text(1, 0), "QSO");
  EXPECT_EQ(read.text(1, 4), "é€");
}

TEST_F(ArrayFile, TickCountsAndIntegersWithANullKeepEveryDigitAsText) {
  const std::string cells = raw_bytes<std::int64_t>({1700000000123456789, -1237648720693755919, INT64_MIN});
  const Table times = with_tick_counts(table(npy_file("'<M8[ns]'", "(3,)", cells)));
  ArrayLayout layout{.rows = 3, .row_stride = 8};
  layout.columns.push_back({ElementType{'i', 8}});
  layout.calibrations.emplace_back(0, Calibration{.null = INT64_MIN});
  const Table ids(std::shared_ptr<const TableStorage>(store_array({"ids", cells}, layout)));
  for (const Table& read : {times, ids}) {
    EXPECT_EQ(read.text(0, 0), "1700000000123456789");
    EXPECT_EQ(read.text(1, 0), "-1237648720693755919");
    EXPECT_EQ(read.summarize()[0].missing, 1);
  }
}

TEST_F(ArrayFile, TimesInEveryUnitAreSeconds) {
  struct Sample {
    std::string type;
    std::int64_t count;
    double seconds;
    std::string text;
  };
  const std::vector<Sample> samples = {
      {"M8[Y]", 3, 94'694'400, "1973-01-01"},
      {"M8[M]", -1, -2'678'400, "1969-12-01"},
      {"M8[W]", 2, 1'209'600, "1970-01-15"},
      {"M8[D]", 19'782, 1'709'164'800, "2024-02-29"},
      {"M8[h]", 25, 90'000, "1970-01-02T01:00:00"},
      {"M8[m]", -1, -60, "1969-12-31T23:59:00"},
      {"M8[15m]", 2, 1800, "1970-01-01T00:30:00"},
      {"M8[s]", 61, 61, "1970-01-01T00:01:01"},
      {"M8[ms]", -250, -0.25, "1969-12-31T23:59:59.750"},
      {"M8[us]", 15'625, 0.015625, "1970-01-01T00:00:00.015625"},
      {"M8[ns]", 1'700'000'000'123'456'789, 1'700'000'000.123456789, "2023-11-14T22:13:20.123456789"},
      {"M8[ps]", 1'500'000'000'000, 1.5, "1970-01-01T00:00:01.500"},
      {"M8[fs]", 1'500'000'000'000'000, 1.5, "1970-01-01T00:00:01.500"},
      {"M8[as]", 1'500'000'000'000'000'000, 1.5, "1970-01-01T00:00:01.500"},
      {"m8[Y]", 1, 31'556'952, "8765:49:12"},
      {"m8[M]", 1, 2'629'746, "730:29:06"},
      {"m8[W]", 1, 604'800, "168:00:00"},
      {"m8[D]", -2, -172'800, "-48:00:00"},
      {"m8[h]", 3, 10'800, "03:00:00"},
      {"m8[m]", 3, 180, "00:03:00"},
      {"m8[s]", 3, 3, "00:00:03"},
      {"m8[ms]", -250, -0.25, "-00:00:00.250"},
      {"m8[10ms]", 25, 0.25, "00:00:00.250"},
      {"m8[us]", 3, 3e-6, "00:00:00.000003"},
      {"m8[ns]", 3, 3e-9, "00:00:00.000000003"},
      {"m8[ps]", 3000, 3e-9, "00:00:00.000000003"},
      {"m8[fs]", 3'000'000, 3e-9, "00:00:00.000000003"},
      {"m8[as]", 3'000'000'000, 3e-9, "00:00:00.000000003"},
  };
  for (const auto& [type, count, seconds, text] : samples) {
    for (const bool is_big : {false, true}) {
      SCOPED_TRACE(type);
      const Table read = table(
          npy_file((is_big ? "'>" : "'<") + type + "'", "(2,)", raw_bytes<std::int64_t>({count, INT64_MIN}, is_big)));
      EXPECT_THAT(numbers_of(read.slice(0, 1)), ElementsAre(seconds));
      EXPECT_EQ(read.text(0, 0), text);
      EXPECT_EQ(read.summarize()[0].type, ColumnType::time);
      EXPECT_EQ(read.summarize()[0].missing, 1);
      EXPECT_EQ(with_tick_counts(read).text(0, 0), std::to_string(count));
    }
  }
}

TEST_F(ArrayFile, IdxIsReadPlainOrPacked) {
  const std::string images = idx_file(0x08, {2, 1, 2}, "\1\2\3\xff");
  for (const std::string& content : {images, gzipped(images)}) {
    EXPECT_THAT(numbers_of(table(content)), ElementsAre(1, 2, 3, 255));
    EXPECT_TRUE(table(content).holds_images());
  }
  EXPECT_FALSE(table(images).select_columns({1}).holds_images());
  EXPECT_THAT(numbers_of(table(idx_file(0x0d, {2}, raw_bytes<float>({1.5, -2}, true)))), ElementsAre(1.5, -2));
}

TEST_F(ArrayFile, DamageIsNamed) {
  const std::string whole = npy_file("'<f4'", "(2, 2)", raw_bytes<float>({1, 2, 3, NAN}));
  EXPECT_TRUE(is_refused(whole, "data, row 1, column 1: the value is missing"));
  EXPECT_TRUE(is_refused(whole.substr(0, whole.size() - 1), "calls for 16 bytes of data, but 15 follow"));
  EXPECT_TRUE(is_refused(whole + "x", "is too long"));
  EXPECT_TRUE(is_refused(whole.substr(0, 30), "ends within its header"));
  EXPECT_TRUE(is_refused(npy_file("'<f8'", "(4611686018427387904, 4)", ""), "claims more data"));
  EXPECT_TRUE(is_refused(npy_file("'<f8'", "(0, 1000000000000)", ""), "1000000000000 columns"));
  EXPECT_TRUE(is_refused(npy_file("'<f8'", "(-1,)", ""), "makes no sense"));
  EXPECT_TRUE(is_refused(npy_file("'|O'", "(1,)", ""), "type '|O'"));
  EXPECT_TRUE(is_refused(npy_file("'<c8'", "(1,)", ""), "type '<c8'"));
  EXPECT_TRUE(is_refused(idx_file(0x08, {60000, 28, 28}, "abc"), "calls for 47040000 bytes"));
}

}  // namespace
}  // namespace tandem
