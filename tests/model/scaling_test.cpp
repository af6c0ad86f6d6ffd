#include "tandem/model/internal/scaling.h"

#include "model/fixtures.h"
#include "support/warnings.h"
#include "tandem/core/threads.h"

namespace tandem {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

Table table_of(Index cols, const std::vector<double>& values) {
  return Table(Matrix(std::ssize(values) / cols, cols, values));
}

TEST(Scaling, StandardUsesThePopulationDeviationAndSparesAConstantColumn) {
  const Table data = table_of(2, {1, 0.1, 5, 0.1, 1, 0.1, 5, 0.1});
  const Scaling scaling = fit_scaling(data, Scale::standard);
  EXPECT_THAT(scaling.offsets, ElementsAre(3, 0.1));
  EXPECT_THAT(scaling.divisors, ElementsAre(2, 1));
  EXPECT_THAT(numbers_of(*scaled(data.slice(0, 2), scaling, Dtype::float32)), ElementsAre(-1, 0, 1, 0));
}

TEST(Scaling, RoundingIsNoSpreadAtAnyMagnitude) {
  for (const double factor : {1.0, 0x1p-80, 0x1p40}) {
    const Matrix values(4, 1, std::vector{0.3 * factor, (0.1 + 0.2) * factor, 0.3 * factor, 0.3 * factor});
    const Scaling scaling = fit_scaling(Table(values), Scale::standard);
    EXPECT_TRUE(
        is_close(read_all(*scaled(Table(values.to(Dtype::float32)), scaling, Dtype::float32)), {0, 0, 0, 0}, 1e-7));
    EXPECT_TRUE(is_close(read_all(*scaled(table_of(1, {0.6 * factor}), scaling, Dtype::float32)), {0.65}, 0.36));
  }
  const Matrix floats(2, 1, std::vector{0.3F, std::nextafter(0.3F, 1.0F)});
  EXPECT_THAT(fit_scaling(Table(floats), Scale::standard).divisors, ElementsAre(1));
}

TEST(Scaling, ASmallSpreadOnALargeOffsetIsKeptOrReported) {
  const CaughtWarnings warnings;
  const Table data = table_of(3, {1.7e9, 1.7e15, 1.7e18, 1.7e9 + 0x1p-10, 1.7e15 + 1, 1.7e18 + 256});
  EXPECT_THAT(fit_scaling(data, Scale::standard).divisors, ElementsAre(0x1p-11, 0.5, DoubleNear(1.7e18, 256)));
  EXPECT_THAT(warnings.messages(Warning::Kind::data), ElementsAre(testing::HasSubstr("column 2 varies by 256")));
  EXPECT_TRUE(
      throws<DataError>([] { fit_scaling(table_of(1, {1e-170, 2e-170}), Scale::standard); }, "too small to scale"));
}

TEST(Scaling, ImagesAreCentredAndDividedBy255) {
  const Scaling scaling = fit_scaling(table_of(2, {0, 10, 255, 10}), Scale::image);
  EXPECT_THAT(scaling.offsets, ElementsAre(127.5, 10));
  EXPECT_THAT(scaling.divisors, ElementsAre(255, 255));
}

TEST(Scaling, IsAccurateFarFromTheOriginAndTheSameOnAnyThreads) {
  constexpr Index rows = 1'000'001;
  const Matrix values(rows, 1, Dtype::float64);
  values.generate([](Index row, Index) { return 1e12 + static_cast<double>(row); });
  const Scaling scaling = fit_scaling(Table(values), Scale::standard);
  EXPECT_THAT(scaling.offsets, ElementsAre(DoubleNear(1e12 + 500'000, 1e-3)));
  EXPECT_THAT(scaling.divisors, ElementsAre(DoubleNear(std::sqrt((1.0 * rows * rows - 1) / 12), 1e-3)));

  set_thread_limit(1);
  const Scaling alone = fit_scaling(Table(values), Scale::standard);
  set_thread_limit(0);
  EXPECT_EQ(alone.offsets, scaling.offsets);
  EXPECT_EQ(alone.divisors, scaling.divisors);
}

TEST(Scaling, OverflowIsAnError) {
  const Table huge = table_of(1, {1, 1e200});
  EXPECT_TRUE(throws<DataError>([&] { fit_scaling(huge, Scale::standard); }, "too large to scale"));
  EXPECT_TRUE(throws<DataError>([&] { read_all(*scaled(huge, fit_scaling(huge, Scale::none), Dtype::float32)); },
                                "row 1, column 0: 1e+200 is too large for float32"));
}

}  // namespace
}  // namespace tandem
