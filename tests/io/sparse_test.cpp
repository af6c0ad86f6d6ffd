// Work on a sparse table goes with its values, not with its width.

#include "io/fixtures.h"
#include "io/storage/storage.h"

namespace tandem {
namespace {

using testing::ElementsAre;

// Row r has only r + 1, in column 1000 r.
class Diagonal final : public TableStorage {
 public:
  Diagonal() {
    rows = 50;
    cols = 50'000;
    is_sparse = true;
  }

  void read_numbers(Index /*row*/, std::span<const std::uint8_t> /*wanted*/, double* /*values*/) const override {
    ADD_FAILURE() << "a whole row was filled";
  }
  std::string read_text(Index /*row*/, Index /*col*/) const override { return ""; }
  void read_stored(Index row, const std::function<void(Index, double)>& take) const override {
    take(1000 * row, static_cast<double>(row + 1));
  }
};

TEST(SparseTable, IsSummarizedAndChosenFromWithoutItsZeros) {
  const Table table(std::make_shared<const Diagonal>());
  const ColumnSummary column = table.summarize()[2000];
  EXPECT_EQ(std::tuple(column.numbers, column.min, column.max), std::tuple(50, 0, 3));
  EXPECT_THAT(numbers_of(table.select_columns({0, 7, 1000}).slice(0, 2)), ElementsAre(1, 0, 0, 0, 0, 2));
  EXPECT_EQ(table.where(3000, "4").file_row(0), 3);
  EXPECT_EQ(table.select_columns({0, 7, 1000}).stored_cells(), 2);
}

using SparseFile = FileTest;

TEST_F(SparseFile, HasTheSummaryOfItsDenseForm) {
  const Table sparse = table("0 1:-2 3:5 4:1\n1 3:nan 4:2\n");
  EXPECT_EQ(sparse.stored_cells(), 5);
  const std::vector<ColumnSummary> dense = table("-2,0,5,1\n0,0,nan,2\n").summarize();
  const auto fields = [](const ColumnSummary& c) { return std::tuple(c.numbers, c.texts, c.missing, c.min, c.max); };
  for (Index col = 0; col < 4; ++col) EXPECT_EQ(fields(sparse.summarize()[col]), fields(dense[col])) << col;
  EXPECT_THAT(numbers_of(sparse.select_columns({3, 0, 3})), ElementsAre(1, -2, 1, 2, 0, 2));
}

}  // namespace
}  // namespace tandem
