#include "tandem/spatial/hdbscan.h"

#include "spatial/hdbscan/flat_clusters.h"
#include "spatial/hdbscan_reference.h"
#include "support/testing.h"

namespace tandem {
namespace {

using testing::Each;
using testing::ElementsAre;

ON_EVERY_DEVICE(HdbscanOnDevice);

TEST_P(HdbscanOnDevice, ClustersAreThoseOfTheDefinition) {
  const int cases = device().is_cpu() ? 300 : 20;
  int with_clusters = 0;
  for (int seed = 0; seed < cases; ++seed) {
    Random random(seed);
    const Matrix points = nested_blobs(1 + random.below(70), 2, dtype(), seed, 0.5 * (seed % 3));
    const HdbscanOptions options = random_hdbscan_options(random, points.rows());
    const NeighborIndex index(points.to(device()));
    const PlainHdbscan expected(distance_table(index, points), options);
    if (expected.has_close_call) continue;
    const Hdbscan found(index, options);
    ASSERT_EQ(labels_of(found.memberships()), expected.labels) << "seed " << seed;
    ASSERT_EQ(probabilities_of(found.memberships()), expected.probabilities) << "seed " << seed;
    ASSERT_EQ(found.count(), std::ranges::max(expected.labels) + 1);
    with_clusters += found.count() > 1 ? 1 : 0;
  }
  EXPECT_GT(with_clusters, cases / 3);
}

TEST_P(HdbscanOnDevice, CutsAreTheCoreClustersOfDbscan) {
  for (const Metric metric : {Metric::euclidean, Metric::seuclidean}) {
    const NeighborIndex index(nested_blobs(300, 2, dtype(), 3, 0.25).to(device()), {.metric = metric});
    for (const Index min_samples : {1, 6}) {
      const Hdbscan clusters(index, {.min_samples = min_samples});
      const std::vector<double> weights = clusters.spanning_tree().weights.to_vector<double>();
      for (const double radius : {0.0, weights[150], weights[250], std::nextafter(weights[250], 0), weights[298]}) {
        const DbscanClusters flat = dbscan(index, radius, {.min_samples = min_samples});
        std::vector<Index> expected(index.rows(), noise_label);
        for (const Index row : flat.core_rows.values<Index>()) expected[row] = flat.labels.values<Index>()[row];
        EXPECT_EQ(clusters.dbscan_clustering(radius, 1).to_vector<Index>(), expected) << radius;

        std::vector<Index> large = expected;
        for (Index& label : large) label = std::ranges::count(expected, label) >= 4 ? label : noise_label;
        EXPECT_EQ(clusters.dbscan_clustering(radius, 4).to_vector<Index>(), numbered_by_lowest_rows(large)) << radius;
      }
    }
  }
}

TEST(Hdbscan, ShufflingTheRowsChangesNoBit) {
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Matrix points = nested_blobs(400, 1 + seed % 2, Dtype::float64, seed, 0.125 * (seed % 5));
    const HdbscanOptions options = random_hdbscan_options(random, points.rows());
    const std::vector<Index> order = random.permutation(points.rows());
    const Memberships first = Hdbscan(NeighborIndex(points), options).memberships();
    const Memberships second = Hdbscan(NeighborIndex(rows_in_order(points, order)), options).memberships();
    ASSERT_EQ(labels_of(second), numbered_by_lowest_rows(rows_in_order(first.labels, order).to_vector<Index>()))
        << seed;
    ASSERT_EQ(probabilities_of(second), rows_in_order(first.probabilities, order).to_vector<double>()) << seed;
  }
}

TEST(Hdbscan, TheOrderOfChildrenDoesNotRoundTheirSum) {
  // Added to 1 one by one, the small stabilities would vanish.
  std::vector<double> stabilities{0x1p-53, 0x1p-53, 0x1p-53, 0x1p-53, 1};
  do {
    std::vector<CondensedCluster> clusters(6, {.parent = 5, .size = 2, .birth = 2, .death = 1, .peak = 1});
    for (int child = 0; child < 5; ++child) clusters[child].stability = stabilities[child];
    clusters[5] = {.size = 10, .death = 2, .peak = 2, .stability = 2};
    EXPECT_EQ(select_clusters(clusters, {.allow_single_cluster = true}).levels.size(), 5);
  } while (std::ranges::next_permutation(stabilities).found);
}

TEST(Hdbscan, ARowBetweenTwoClustersAtTheirMergeIsInNeither) {
  const Hdbscan found(NeighborIndex(column_of({0, 1, 2, 5, 8, 9, 10})), {.min_cluster_size = 3, .min_samples = 1});
  EXPECT_THAT(labels_of(found.memberships()), ElementsAre(0, 0, 0, -1, 1, 1, 1));
}

TEST(Hdbscan, TwinsLeaveTheRestOfTheirClusterItsProbabilities) {
  const Hdbscan found(NeighborIndex(column_of({0, 0, 0, 1, 3, 50, 50, 50})), {.min_cluster_size = 3, .min_samples = 1});
  EXPECT_THAT(labels_of(found.memberships()), ElementsAre(0, 0, 0, 0, 0, 1, 1, 1));
  EXPECT_THAT(probabilities_of(found.memberships()), ElementsAre(1, 1, 1, 1, 0.5, 1, 1, 1));
}

// Row i is joined to row i + 1.
SpanningTree path_with_gaps(const std::vector<double>& gaps) {
  std::vector<Index> order(gaps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index edge) { return gaps[edge]; });
  std::vector<Index> ends;
  std::vector<double> weights;
  for (const Index edge : order) {
    ends.insert(ends.end(), {edge, edge + 1});
    weights.push_back(gaps[edge]);
  }
  return {Matrix(std::ssize(gaps), 2, ends), column_of(weights), {}};
}

TEST(Hdbscan, NoScaleOverflowsLambda) {
  Random random(1);
  std::vector<double> gaps(500);
  for (double& gap : gaps) gap = static_cast<double>(random.below(25) == 0 ? 900 : 100 + random.below(100));
  const FlatClusters expected = flat_clusters(path_with_gaps(gaps), {});
  const FlatClusters leaves = flat_clusters(path_with_gaps(gaps), {.selection = ClusterSelection::leaf});
  EXPECT_LT(expected.levels.size(), leaves.levels.size());
  for (const int exponent : {-1074, -1030, 1013}) {
    std::vector<double> scaled = gaps;
    for (double& gap : scaled) gap = std::ldexp(gap, exponent);
    const Memberships found = flat_clusters(path_with_gaps(scaled), {}).memberships;
    EXPECT_EQ(labels_of(found), labels_of(expected.memberships)) << exponent;
    EXPECT_EQ(probabilities_of(found), probabilities_of(expected.memberships)) << exponent;
  }
  const SpanningTree both_ends = path_with_gaps({1e-320, 1e-320, 1e300, 1e-320, 1e308, 1e-320});
  EXPECT_THAT(labels_of(flat_clusters(both_ends, {.min_cluster_size = 2, .max_cluster_size = 2}).memberships),
              ElementsAre(-1, -1, -1, 0, 0, 1, 1));
}

TEST(Hdbscan, AHierarchyMayBeAChainOfAnyDepth) {
  constexpr Index pairs = 300'000;
  std::vector<double> gaps(2 * pairs - 1, 1);
  for (Index edge = 1; edge < std::ssize(gaps); edge += 2) gaps[edge] = static_cast<double>(2 + edge);
  const SpanningTree tree = path_with_gaps(gaps);
  std::vector<Index> expected(2 * pairs);
  for (Index row = 0; Index & label : expected) label = row++ / 2;
  EXPECT_TRUE(labels_of(flat_clusters(tree, {.min_cluster_size = 2}).memberships) == expected);
  for (Index& label : expected) label = label == pairs - 1 ? 1 : 0;
  EXPECT_TRUE(labels_of(flat_clusters(tree, {.min_cluster_size = 2, .selection_epsilon = 1e9}).memberships) ==
              expected);
}

TEST(Hdbscan, ManyTwinsAreNoiseOrOneCluster) {
  const Matrix twins = column_of(std::vector<double>(100'000, 7));
  const NeighborIndex index(twins);
  const Hdbscan none(index);
  EXPECT_EQ(none.count(), 0);
  EXPECT_THAT(probabilities_of(none.memberships()), Each(0));
  EXPECT_EQ(none.centroids(MatrixSource(twins)).rows(), 0);
  EXPECT_THAT(none.medoids(), testing::IsEmpty());
  EXPECT_THAT(labels_of(none.predict(MatrixSource(column_of({7, 8})))), Each(-1));

  const Hdbscan one(index, {.selection_epsilon = 2, .allow_single_cluster = true});
  EXPECT_THAT(labels_of(one.memberships()), Each(0));
  EXPECT_THAT(probabilities_of(one.memberships()), Each(1));
  EXPECT_THAT(one.centroids(MatrixSource(twins)).to_vector<double>(), ElementsAre(7));
  EXPECT_THAT(one.medoids(), ElementsAre(0));
  EXPECT_THAT(one.dbscan_clustering(0).to_vector<Index>(), Each(0));
  EXPECT_THAT(labels_of(one.predict(MatrixSource(column_of({7, 8, 10})))), ElementsAre(0, 0, -1));
}

TEST(Hdbscan, TooFewRowsForAClusterAreNoise) {
  const Hdbscan alone(NeighborIndex(column_of({3})), {.min_samples = 1, .allow_single_cluster = true});
  EXPECT_THAT(labels_of(alone.memberships()), ElementsAre(-1));
  EXPECT_THAT(alone.dbscan_clustering(0, 1).to_vector<Index>(), ElementsAre(0));
  EXPECT_THAT(labels_of(alone.predict(MatrixSource(column_of({3, 4})))), Each(-1));
  const NeighborIndex three(column_of({1, 2, 3}));
  EXPECT_EQ(Hdbscan(three, {.min_cluster_size = INT64_MAX, .min_samples = 3, .allow_single_cluster = true}).count(), 0);
  EXPECT_EQ(Hdbscan(three, {.min_cluster_size = 3, .allow_single_cluster = true}).count(), 1);
}

TEST(Hdbscan, BadOptionsAreRefusedBeforeAnyWork) {
  const NeighborIndex index(column_of({1, 2, 3, 4, 5, 6}));
  const auto is_refused = [&](HdbscanOptions options, std::string_view part) {
    options.progress = [](const Progress&) { return false; };
    return throws<Error>([&] { Hdbscan(index, options); }, part);
  };
  EXPECT_TRUE(is_refused({.min_cluster_size = 1}, "min_cluster_size must be at least 2, not 1"));
  EXPECT_TRUE(is_refused({.min_samples = 0}, "min_samples must be at least 1, not 0"));
  EXPECT_TRUE(is_refused({.min_samples = 7}, "min_samples is 7 but there are only 6 rows"));
  EXPECT_TRUE(is_refused({.min_cluster_size = 7}, "whose default is the least size of a cluster, is 7"));
  EXPECT_TRUE(is_refused({.max_cluster_size = 0}, "max_cluster_size must be at least 1"));
  for (const double bad : {-1.0, double{NAN}, HUGE_VAL}) {
    EXPECT_TRUE(is_refused({.selection_epsilon = bad}, "epsilon must be"));
    EXPECT_TRUE(is_refused({.alpha = bad}, "alpha must be"));
  }
  EXPECT_TRUE(is_refused({}, "cancelled"));
  EXPECT_TRUE(throws<Error>([&] { Hdbscan(index, {.alpha = 1e-310}); }, "alpha"));
  EXPECT_TRUE(throws<OptionError>([] { parse_cluster_selection("best"); }, "choose eom or leaf"));

  const Hdbscan clusters(index);
  EXPECT_TRUE(throws<OptionError>([&] { clusters.dbscan_clustering(NAN); }, "must be 0 or more"));
  EXPECT_TRUE(throws<OptionError>([&] { clusters.dbscan_clustering(1, 0); }, "at least 1"));
  EXPECT_THAT(clusters.dbscan_clustering(HUGE_VAL).to_vector<Index>(), Each(0));
  EXPECT_TRUE(throws<DataError>([&] { clusters.with_index(NeighborIndex(column_of({1}))); }, "no copy"));
}

}  // namespace
}  // namespace tandem
