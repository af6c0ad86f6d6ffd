#include "tandem/matrix/matrix.h"

#include <sstream>

#include "support/testing.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

using testing::ElementsAre;

ON_EVERY_DEVICE(MatrixTest);

TEST_P(MatrixTest, ARowViewWritesThroughAndOutlivesItsParent) {
  Matrix parent = matrix_of({{1, 2}, {3, 4}});
  const Matrix row = parent.row(1);
  EXPECT_TRUE(row.is_view());
  EXPECT_FALSE(parent.is_view());
  EXPECT_EQ(parent.use_count(), 2);
  row.set(0, 1, 9);
  EXPECT_EQ(parent.at(1, 1), 9);
  parent = {};
  EXPECT_THAT(row.to_vector<double>(), ElementsAre(3, 9));
}

TEST_P(MatrixTest, GenerateGoesInRowMajorOrder) {
  const Matrix matrix(2, 2, dtype(), device());
  int calls = 0;
  matrix.generate([&](Index row, Index col) { return static_cast<double>(100 * calls++ + 10 * row + col); });
  EXPECT_THAT(matrix.to_vector<double>(), ElementsAre(0, 101, 210, 311));
}

TEST_P(MatrixTest, CreateKeepsWhatIsOmitted) {
  const Matrix created = random_matrix(2, 3, 0).create(5);
  EXPECT_EQ(std::tuple(created.rows(), created.cols(), created.dtype(), created.device()),
            std::tuple(5, 3, dtype(), device()));
}

TEST_P(MatrixTest, CopiesRowRangesBetweenHostAndDevice) {
  for (const Device& from : {Device(), device()}) {
    for (const Device& to : {Device(), device()}) {
      const Matrix destination = matrix_of({{0}, {0}, {0}, {0}}).to(to);
      matrix_of({{1}, {2}, {3}}).to(from).copy_to(destination, {.begin = 1, .end = 3, .at = 1});
      EXPECT_THAT(destination.to_vector<double>(), ElementsAre(0, 2, 3, 0));
    }
  }
}

TEST_P(MatrixTest, CopiesOverlappingRows) {
  const Matrix matrix = matrix_of({{1}, {2}, {3}, {4}});
  matrix.copy_from(matrix, {.end = 3, .at = 1});
  EXPECT_THAT(matrix.to_vector<double>(), ElementsAre(1, 1, 2, 3));
}

TEST_P(MatrixTest, ACopyLargerThanTheStagingRingArrivesWhole) {
  const Matrix original(14'000'001 * 4 / static_cast<Index>(size_of(dtype())), 1, dtype());
  original.generate([](Index row, Index) { return static_cast<double>(row); });
  const Matrix back = original.to(device()).clone().to(Device());
  EXPECT_EQ(count_equal(back, original).at<Index>(0, 0), original.rows());
}

TEST_P(MatrixTest, IntegersKeepAllTheirBits) {
  const Matrix matrix(1, 2, Dtype::int64, device());
  fill(matrix, -2);
  matrix.set(0, 1, (Index{1} << 60) + 1);
  EXPECT_THAT(matrix.to_vector<Index>(), ElementsAre(-2, (Index{1} << 60) + 1));
  EXPECT_TRUE(throws<DataError>([&] { matrix.to(Dtype::int32); }, "does not fit int32"));
}

TEST_P(MatrixTest, PrintsItsValuesAndShape) {
  std::ostringstream out;
  out << matrix_of({{1, 0.1}, {-2.5, 1e-9}});
  EXPECT_EQ(out.str(),
            "1 0.1\n-2.5 1e-09\n[" + std::string(to_string(dtype())) + " 2 x 2 on " + to_string(device()) + "]");
}

TEST_P(MatrixTest, TextReadsBackExactly) {
  const Matrix matrix = random_matrix(3, 4, 0);
  std::stringstream text;
  write_text(text, matrix);
  EXPECT_EQ(read_text(text, dtype()).to_vector<double>(), matrix.to_vector<double>());
}

TEST_P(MatrixTest, RefusesWhatIsOutOfRange) {
  const Matrix matrix = random_matrix(2, 3, 0);
  EXPECT_TRUE(throws<ShapeError>([&] { matrix.row(2); }, "no row 2"));
  EXPECT_TRUE(throws<ShapeError>([&] { matrix.at(0, -1); }, "(0, -1)"));
  EXPECT_TRUE(throws<ShapeError>([&] { matrix.reshape(4, 2); }, "6 values"));
  EXPECT_TRUE(throws<ShapeError>([&] { matrix.copy_from(matrix, {.at = -1}); }, "row -1"));
  EXPECT_TRUE(throws<ShapeError>([&] { matrix.copy_from(matrix, {.at = 1}); }, "row 1"));
  EXPECT_TRUE(throws<ShapeError>([&] { matrix.create(-1); }, "-1 x 3"));
  EXPECT_TRUE(throws<MemoryError>([&] { matrix.create(Index{1} << 62); }, "larger than any memory"));
  EXPECT_TRUE(throws<DtypeError>([&] { matrix.copy_from(matrix.to(Dtype::int32)); }, "int32"));
}

Matrix from_text(const std::string& text) {
  std::istringstream in(text);
  return read_text(in, Dtype::float64);
}

TEST(MatrixText, TakesAnyWhiteSpaceAndCNotation) {
  EXPECT_THAT(from_text("2\t2\r\n+1.50000000 -0x1p3 \n\n 1E2 .5").to_vector<double>(), ElementsAre(1.5, -8, 100, 0.5));
}

TEST(MatrixText, RefusesAMisplacedSign) {
  for (const std::string word : {"+-5", "--5", "0x-5", "-0X-5"}) {
    EXPECT_TRUE(throws<DataError>([&] { from_text("1 1 " + word); }, "'" + word + "'"));
  }
}

TEST(MatrixText, DoesNotTrustItsCounts) {
  EXPECT_TRUE(throws<DataError>([] { from_text("1000000000 1000000 1 2"); }, "ends after 2"));
  EXPECT_TRUE(throws<DataError>([] { from_text("-1 2"); }, "-1 x 2"));
  EXPECT_TRUE(throws<DataError>([] { from_text("1 1 abc"); }, "'abc'"));
}

}  // namespace
}  // namespace tandem
