#include <numbers>

#include "spatial/hdbscan_reference.h"
#include "support/testing.h"
#include "tandem/core/threads.h"

namespace tandem {
namespace {

// All the rows as one cluster.
Hdbscan single_cluster(const Matrix& rows, const IndexOptions& options = {}) {
  return Hdbscan(
      NeighborIndex(rows, options),
      {.min_cluster_size = rows.rows(), .min_samples = 1, .selection_epsilon = 1e308, .allow_single_cluster = true});
}

Matrix single_centroid(Index cols, const std::vector<double>& values, const IndexOptions& options) {
  const Matrix rows(std::ssize(values) / cols, cols, values);
  return single_cluster(rows, options).centroids(MatrixSource(rows));
}

// Sums within 1e-13 of each other count as equal, since the index's distances are rounded.
std::vector<Index> plain_medoids(const Hdbscan& clusters, const Matrix& rows) {
  const DistanceTable distances = distance_table(clusters.index(), rows);
  const std::vector<Index> labels = labels_of(clusters.memberships());
  const std::vector<double> weights = probabilities_of(clusters.memberships());
  std::vector<Index> medoids(clusters.count());
  std::vector<double> least(clusters.count(), HUGE_VAL);
  for (Index i = 0; i < rows.rows(); ++i) {
    if (labels[i] == noise_label) continue;
    double sum = 0;
    for (Index j = 0; j < rows.rows(); ++j) sum += labels[j] == labels[i] ? weights[j] * distances[i][j] : 0;
    if (sum >= least[labels[i]] * (1 - 1e-13)) continue;
    least[labels[i]] = sum;
    medoids[labels[i]] = i;
  }
  return medoids;
}

ON_EVERY_DEVICE(HdbscanCenters);

TEST_P(HdbscanCenters, CentroidsAreWeightedMeansAndMedoidsAreRows) {
  const Matrix rows = nested_blobs(300, 2, dtype(), 3);
  const Hdbscan clusters(NeighborIndex(rows.to(device())), {.min_cluster_size = 10});
  ASSERT_GT(clusters.count(), 1);
  const std::vector<Index> labels = labels_of(clusters.memberships());
  const std::vector<double> weights = probabilities_of(clusters.memberships());
  std::vector<double> expected;
  for (Index at = 0; at < 2 * clusters.count(); ++at) {
    double sum = 0;
    double total = 0;
    for (Index row = 0; row < rows.rows(); ++row) {
      if (labels[row] != at / 2) continue;
      sum += weights[row] * rows.at(row, at % 2);
      total += weights[row];
    }
    expected.push_back(sum / total);
  }
  EXPECT_TRUE(is_close(clusters.centroids(MatrixSource(rows.to(device()))), expected, 1e-13));
  EXPECT_TRUE(throws<ShapeError>([&] { clusters.centroids(MatrixSource(rows.slice(0, 9))); }, "9 x 2"));
  EXPECT_EQ(clusters.medoids(), plain_medoids(clusters, rows));
}

TEST(Centroids, AClusterAcrossABoundaryHasItsMeanThere) {
  EXPECT_TRUE(is_close(single_centroid(2, {9, 9, 9.5, 9.5, 0.25, 1}, {.box = {10, 0}}), {28.75 / 3, 6.5}, 1e-14));
  EXPECT_TRUE(is_close(single_centroid(1, {9.5, 0.5, 21.5}, {.box = {10}}), {0.5}, 1e-14));
  EXPECT_TRUE(is_close(single_centroid(1, {4.5, -4.5, -3.5}, {.box = {10}}), {-4.5}, 1e-14));
}

TEST(Centroids, OnTheSphereTheMeanIsADirection) {
  const IndexOptions degrees{.metric = Metric::haversine, .degrees = true};
  EXPECT_TRUE(is_close(single_centroid(2, {0, 357, 0, 1}, degrees), {0, 359}, 1e-14));
  EXPECT_TRUE(is_close(single_centroid(2, {0, 179, 0, -177}, degrees), {0, -179}, 1e-14));
  EXPECT_NEAR(single_centroid(2, {89, 0, 89, 120, 89, 240}, degrees).at(0, 0), 90, 1e-12);
  EXPECT_TRUE(is_close(single_centroid(2, {2, 0.1, 2, 0.3}, {.metric = Metric::haversine, .longitude_first = true}),
                       {2, 0.2}, 1e-14));
}

TEST(Centroids, CodesAreNotAveragedAndLargeValuesDoNotOverflow) {
  EXPECT_TRUE(is_close(single_centroid(2, {1, 0, 2, 9, 6, 9}, {.code_columns = {1}}), {3, 9}, 1e-14));
  EXPECT_TRUE(is_close(single_centroid(1, {7e307, 8e307, 7e307, 8e307}, {}), {7.5e307}, 1e-14));
}

TEST(Medoids, EveryMetricGivesTheRowWithTheLeastSum) {
  using enum Metric;
  const std::vector<IndexOptions> spaces{{},
                                         {.box = {40}},
                                         {.box = {9, 0, 3}},
                                         {.code_columns = {1}},
                                         {.column_weights = {1, 9, 0}},
                                         {.metric = manhattan, .box = {7}},
                                         {.metric = chebyshev},
                                         {.metric = minkowski, .p = 3},
                                         {.metric = sqeuclidean},
                                         {.metric = sqeuclidean, .box = {5}},
                                         {.metric = seuclidean},
                                         {.metric = mahalanobis},
                                         {.metric = cosine},
                                         {.metric = correlation},
                                         {.metric = haversine, .degrees = true}};
  for (std::uint64_t seed = 0; seed < 4 * spaces.size(); ++seed) {
    const IndexOptions& space = spaces[seed / 4];
    const bool is_whole = seed % 2 == 0 || !space.code_columns.empty();
    const Matrix rows = nested_blobs(150, space.metric == haversine ? 2 : 3, Dtype::float64, seed, is_whole ? 1 : 0);
    for (const Hdbscan& clusters : {Hdbscan(NeighborIndex(rows, space), {.min_cluster_size = 12, .min_samples = 3}),
                                    single_cluster(rows, space)}) {
      EXPECT_EQ(clusters.medoids(), plain_medoids(clusters, rows)) << "seed " << seed;
    }
  }
}

TEST(Medoids, TiesGoToTheLowestRow) {
  std::vector<double> ring;
  for (int corner = 0; corner < 12; ++corner) {
    ring.insert(ring.end(), {std::cos(corner * std::numbers::pi / 6), std::sin(corner * std::numbers::pi / 6)});
  }
  EXPECT_THAT(single_cluster(Matrix(12, 2, ring)).medoids(), testing::ElementsAre(0));
  EXPECT_THAT(single_cluster(column_of({0.1, 0.7, 0.3, 0.9})).medoids(), testing::ElementsAre(1));
  EXPECT_THAT(single_cluster(column_of({1, 9, 5, 5, 5})).medoids(), testing::ElementsAre(2));
}

TEST(Medoids, RowsOfZerosAndAntipodesAreAsFarAsTheMetricSays) {
  const Matrix directions(5, 2, std::vector<double>{0, 0, 0, 0, 0, 0, 1, 0, 0, 1});
  EXPECT_THAT(single_cluster(directions, {.metric = Metric::cosine}).medoids(), testing::ElementsAre(3));
  const Matrix places(5, 2, std::vector<double>{0, 0, 0, 180, 0, 170, 90, 0, -90, 0});
  const Hdbscan globe = single_cluster(places, {.metric = Metric::haversine, .degrees = true});
  EXPECT_EQ(globe.medoids(), plain_medoids(globe, places));
}

TEST(Medoids, ALargeClusterIsSearchedOnAnyThreadsAndCanBeCancelled) {
  Random random(2);
  std::vector<double> values(70'001);
  for (double& value : values) value = 1e-200 * random.normal();
  const Hdbscan clusters = single_cluster(column_of(values));
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const std::vector<Index> median{std::ranges::find(values, sorted[35'000]) - values.begin()};
  EXPECT_EQ(clusters.medoids(), median);
  with_thread_limit(1, [&] { EXPECT_EQ(clusters.medoids(), median); });
  EXPECT_TRUE(throws<Interrupted>([&] { clusters.medoids([](const Progress&) { return false; }); }, "medoids"));
}

}  // namespace
}  // namespace tandem
