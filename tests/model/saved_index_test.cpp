#include "tandem/model/saved_index.h"

#include "model/fixtures.h"
#include "support/warnings.h"

namespace tandem {
namespace {

class SavedIndexTest : public FileTest {
 protected:
  static SavedIndex index_of(const Table& rows, const IndexOptions& options) {
    return index_table(rows, {}, Scale::none, options, {.device = "cpu"}, rows, 1);
  }
};

TEST_F(SavedIndexTest, AProgramGetsBackTheUnitAndTheOrderThatItSaved) {
  const Table sky = table("ra,dec\n80,-5\n80,-4.75\n");
  const CaughtWarnings warnings;
  const SavedIndex saved =
      SavedIndex::from_bytes(index_of(sky, {.metric = Metric::haversine, .degrees = true}).to_bytes());
  EXPECT_TRUE(is_close(saved.index.search(*saved.queries(sky), 2).distances, {0, 0.25, 0, 0.25}, 1e-12));
  EXPECT_THAT(warnings.messages(Warning::Kind::data), testing::IsEmpty());
}

TEST_F(SavedIndexTest, QueriesAreMatchedByNameOrElseByPosition) {
  const SavedIndex saved = index_of(table("pH,depth\n7,100\n5,2\n"), {});
  for (const char* const text : {"pH,depth\n5,2\n", "depth,pH\n2,5\n", "id,depth,pH\n9,2,5\n", "a,b\n5,2\n", "5,2\n"}) {
    EXPECT_TRUE(is_close(read_all(*saved.queries(table(text))), {5, 2}, 0)) << text;
  }
}

TEST_F(SavedIndexTest, AnIndexThatTookALongitudeForTheLatitudeSaysSo) {
  SavedIndex saved = index_of(table("0.1,0.2\n0.3,0.4\n"), {.metric = Metric::haversine});
  saved.preprocessor.features.names = {"ra", "dec"};
  const CaughtWarnings warnings;
  SavedIndex::from_bytes(saved.to_bytes());
  EXPECT_THAT(warnings.messages(Warning::Kind::data),
              testing::ElementsAre(testing::HasSubstr("took 'ra' for the latitude")));
}

TEST_F(SavedIndexTest, WholeNumbersAreNeverRounded) {
  const Table times(Matrix(2, 1, std::vector<Index>{Index{1} << 60, (Index{1} << 60) + 10}));
  EXPECT_TRUE(throws<DataError>([&] { index_of(times, {}); }, "row 1, column 0: float64 would round"));
  EXPECT_EQ(index_of(times.slice(0, 1), {}).index.rows(), 1);

  const SavedIndex narrow = index_of(Table(Matrix(1, 1, std::vector<float>{1})), {});
  EXPECT_TRUE(throws<DataError>([&] { read_all(*narrow.queries(table("16777217\n"))); }, "float32 would round"));
  EXPECT_EQ(read_all(*narrow.queries(table("16777217\n0.5\n"))).rows(), 2);
}

}  // namespace
}  // namespace tandem
