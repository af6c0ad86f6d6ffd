#include "spatial/hdbscan_reference.h"
#include "support/testing.h"

namespace tandem {
namespace {

ON_EVERY_DEVICE(HdbscanPredict);

TEST_P(HdbscanPredict, RowsGetTheirOwnMembershipsAgain) {
  for (int seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const Matrix rows = nested_blobs(200, 2, dtype(), seed, 0.25 * (seed % 3)).to(device());
    const Hdbscan clusters(NeighborIndex(rows), random_hdbscan_options(random, rows.rows()));
    const Memberships again = clusters.predict(MatrixSource(rows));
    EXPECT_EQ(labels_of(again), labels_of(clusters.memberships()));
    EXPECT_EQ(probabilities_of(again), probabilities_of(clusters.memberships()));
  }
}

TEST_P(HdbscanPredict, ANewRowJoinsTheClusterThatHoldsItsNearestAtThatLevel) {
  // The core distances are 1, 1, 1, 1, 2 and 1, 1, 1. The clusters end at 1, and merge at 15.
  const NeighborIndex index(column_of({0, 1, 2, 3, 5, 20, 21, 22}).to(dtype()).to(device()));
  const Hdbscan clusters(index, {.min_cluster_size = 3, .min_samples = 2});
  const Memberships found = clusters.predict(MatrixSource(column_of({1.5, 5.5, -3, 4, 29, 35, 36, 1e6}).to(dtype())));
  EXPECT_THAT(labels_of(found), testing::ElementsAre(0, 0, 0, 0, 1, 1, -1, -1));
  EXPECT_THAT(probabilities_of(found), testing::ElementsAre(1, 1 / 2.5, 1 / 4.0, 1, 1 / 8.0, 1 / 14.0, 0, 0));
}

TEST_P(HdbscanPredict, ARowThatTwoClustersClaimEquallyIsNoise) {
  for (const Index twins : {2, 40}) {
    std::vector<double> values(twins, 0);
    values.resize(2 * twins, 4);
    const NeighborIndex index(column_of(values).to(dtype()).to(device()));
    const Hdbscan clusters(index, {.min_cluster_size = 2});
    EXPECT_THAT(labels_of(clusters.predict(MatrixSource(column_of({1, 2, 3, 9}).to(dtype())))),
                testing::ElementsAre(0, -1, 1, -1));
  }
}

TEST(Prediction, NeitherTheOrderOfTheRowsNorTheBatchMatters) {
  Index members = 0;
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const double step = 0.5 * (seed % 4);
    const Matrix rows = nested_blobs(300, 2, Dtype::float64, seed, step);
    const Matrix queries = nested_blobs(500, 2, Dtype::float64, seed, step / 2).slice(300, 500);
    const HdbscanOptions options = random_hdbscan_options(random, rows.rows());
    const Hdbscan first(NeighborIndex(rows), options);
    const Hdbscan second(NeighborIndex(rows_in_order(rows, random.permutation(rows.rows()))), options);

    // With the rows among the queries, equal partitions mean equal clusters.
    const Matrix all = rows.create(500);
    all.copy_from(rows);
    all.copy_from(queries, {.at = 300});
    const Memberships expected = first.predict(MatrixSource(all));
    const Memberships found = second.predict(MatrixSource(all));
    ASSERT_EQ(numbered_by_lowest_rows(labels_of(found)), labels_of(expected)) << seed;
    ASSERT_EQ(probabilities_of(found), probabilities_of(expected)) << seed;
    for (Index query = 0; query < 200; query += 10) {
      const Memberships alone = first.predict(MatrixSource(queries.row(query)));
      ASSERT_EQ(alone.labels.at(0, 0), expected.labels.at(300 + query, 0));
      ASSERT_EQ(alone.probabilities.at(0, 0), expected.probabilities.at(300 + query, 0));
      members += alone.labels.at(0, 0) >= 0 ? 1 : 0;
    }
  }
  EXPECT_GT(members, 600);
}

TEST(Prediction, QueriesAreCheckedAndMayBeNone) {
  const Hdbscan clusters(NeighborIndex(column_of({0, 1, 2, 20, 21, 22})), {.min_cluster_size = 3});
  EXPECT_EQ(clusters.predict(MatrixSource(column_of({}))).labels.rows(), 0);
  EXPECT_TRUE(throws<DataError>([&] { clusters.predict(MatrixSource(column_of({1, NAN}))); }, "row 1"));
  EXPECT_TRUE(throws<ShapeError>([&] { clusters.predict(MatrixSource(Matrix(0, 2, Dtype::float64))); }, "2 columns"));
}

}  // namespace
}  // namespace tandem
