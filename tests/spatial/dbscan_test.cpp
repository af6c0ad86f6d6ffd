// DBSCAN against a plain search from one core row after another, for every way of running it.

#include "tandem/spatial/dbscan.h"

#include "distributed/ranks.h"
#include "spatial/clumps.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

struct Labelled {
  std::vector<Index> labels, core_rows;
  Index count = 0;
};

// The weights must be such that plain sums of them are exact.
Labelled plain_dbscan(const std::vector<Ranking>& rankings, double radius, const DbscanOptions& options) {
  const Index rows = std::ssize(rankings);
  std::vector<std::vector<Index>> near(rows);
  std::vector<bool> is_core(rows);
  Labelled found{std::vector<Index>(rows, -1)};
  for (Index row = 0; row < rows; ++row) {
    double sum = 0;
    for (const Hit& hit : rankings[row]) {
      if (hit.distance > radius && hit.row != row) continue;
      near[row].push_back(hit.row);
      sum += options.weights ? (*options.weights)[hit.row] : 1;
    }
    is_core[row] = sum >= static_cast<double>(options.min_samples);
    if (is_core[row]) found.core_rows.push_back(row);
  }
  for (const Index seed : found.core_rows) {
    if (found.labels[seed] >= 0) continue;
    for (std::vector<Index> reached = {seed}; !reached.empty();) {
      const Index row = reached.back();
      reached.pop_back();
      if (found.labels[row] >= 0) continue;
      found.labels[row] = found.count;
      if (is_core[row]) reached.insert(reached.end(), near[row].begin(), near[row].end());
    }
    ++found.count;
  }
  return found;
}

void expect_clusters(const DbscanClusters& found, const Labelled& expected) {
  EXPECT_EQ(found.count, expected.count);
  EXPECT_EQ(found.core_rows.to_vector<Index>(), expected.core_rows);
  EXPECT_EQ(found.labels.to_vector<Index>(), expected.labels);
}

struct DbscanCase {
  DbscanCase(int round, Dtype dtype, Index rows) : metric(plain_metric(round)) {
    Random random(round);
    points = clumps(rows, 3, dtype, random, round % 3 == 0);
    rankings = rank_own_rows(points, metric);
    const auto weights = [&](Index least) {
      return generated(rows, 1, Dtype::float64, [&] { return static_cast<double>(least + random.below(20)) / 8; })
          .to_vector<double>();
    };
    for (const DbscanOptions& options : {DbscanOptions{1}, {2}, {5}, {40}, {6, weights(0)}, {4, weights(-5)}}) {
      // The radius is some pair's own distance.
      const Index rank = std::min(rows - 1, options.min_samples + random.below(4));
      std::array<double, 5> distances{};
      for (double& distance : distances) distance = rankings[random.below(rows)][rank].distance;
      std::ranges::sort(distances);
      runs.emplace_back(distances[2], options);
    }
  }

  IndexOptions metric;
  Matrix points;
  std::vector<Ranking> rankings;
  std::vector<std::pair<double, DbscanOptions>> runs;
};

void expect_all_runs(const NeighborIndex& index, const DbscanCase& c) {
  for (const auto& [radius, options] : c.runs) {
    SCOPED_TRACE(testing::Message() << "radius " << radius << ", min_samples " << options.min_samples);
    expect_clusters(dbscan(index, radius, options), plain_dbscan(c.rankings, radius, options));
  }
}

ON_EVERY_DEVICE(DbscanTest);

TEST_P(DbscanTest, EveryAlgorithmMetricAndBudgetAgreesWithTheReference) {
  for (int round = 0; round < 12; ++round) {
    if (is_too_slow_to_compile(device(), round)) continue;
    const DbscanCase c(round, dtype(), round == 9 ? 21 : 1100 + 37 * round);
    IndexOptions options = c.metric;
    Device home = device();
    if (round % 5 == 1) options.algorithm = NeighborAlgorithm::brute;
    if (round % 5 == 3) options.chunks = 2 + round;
    if (round == 4) home = home.with_memory_limit(7000 * size_of(dtype()));
    if (round == 5) home = home.with_memory_limit(80'000 + 4000 * size_of(dtype()));
    const NeighborIndex index(MatrixSource(c.points), home, options);
    SCOPED_TRACE(testing::Message() << "round " << round << ", " << to_string(index.plan(1)));
    expect_all_runs(index, c);
  }
}

// It is small enough for a simulated device.
TEST_P(DbscanTest, ASmallTreeAgreesWithTheReference) {
  const DbscanCase c(4, dtype(), 100);
  expect_all_runs(NeighborIndex(MatrixSource(c.points), device(), {.algorithm = NeighborAlgorithm::kd_tree}), c);
}

TEST(Dbscan, SeveralDevicesAgreeWithTheReference) {
  if (device_pairs().empty()) GTEST_SKIP() << "it needs a second device";
  for (const std::string& names : device_pairs()) {
    const DbscanCase c(0, Dtype::float32, 1500);
    expect_all_runs(NeighborIndex(MatrixSource(c.points), Device(names), c.metric), c);
  }
}

TEST_P(DbscanTest, RanksGiveTheLabelsOfOneProcess) {
  for (const int size : {1, 2, 3, 5}) {
    const DbscanCase c(size % 2 == 0 ? 1 : 4 * size, dtype(), size == 5 ? 4 : 900);
    on_ranks(size, [&](const Cluster& cluster) {
      IndexOptions metric = c.metric;
      if (size == 2) metric.chunks = 3;
      const NeighborIndex index(MatrixSource(own_rows(c.points, cluster)), device(), metric, cluster);
      for (const auto& [radius, options] : c.runs) {
        DbscanOptions own = options;
        if (own.weights) own.weights = own_rows(Matrix(c.points.rows(), 1, *own.weights), cluster).to_vector<double>();
        const DbscanClusters found = dbscan(index, radius, own);
        const Index first = rank_offsets(cluster, found.labels.rows())[cluster.rank()];
        for (Index& row : found.core_rows.values<Index>()) row += first;
        expect_clusters(
            {all_gather_rows(cluster, found.labels), all_gather_rows(cluster, found.core_rows), found.count},
            plain_dbscan(c.rankings, radius, options));
      }
    });
  }
}

TEST_P(DbscanTest, EmbeddedMetricsAgreeWithTheReference) {
  for (const auto& [points, metric] : embedded_metrics(dtype(), device())) {
    SCOPED_TRACE(testing::Message() << to_string(metric.metric) << " in " << points.cols() << " columns");
    const std::vector<Ranking> rankings = rank_by_brute_force(points, metric);
    const NeighborIndex index(MatrixSource(points), device(), metric);
    const double radius = (rankings[1][6].distance + rankings[1][7].distance) / 2;
    for (const DbscanOptions& options : {DbscanOptions{1}, {5}, {2, std::vector(points.rows(), 2.0)}})
      expect_clusters(dbscan(index, radius, options), plain_dbscan(rankings, radius, options));
  }
}

// At this size the samples walk first, and correlated columns get a rotated tree.
TEST_P(DbscanTest, ALargeTreeAgreesWithChunksOnTheCpu) {
  Random random(1);
  const bool is_fast = device().is_cpu() || device().info().is_gpu;
  for (const Matrix& points :
       {clumps(is_fast ? 70'000 : 33'000, 3, dtype(), random), correlated_rows(17'000, 7, 0).to(dtype())}) {
    if (!is_fast && points.cols() > 3) continue;
    const NeighborIndex index(MatrixSource(points), device(), {.algorithm = NeighborAlgorithm::kd_tree});
    const NeighborIndex chunks(points, {.chunks = 40});
    for (const Index min_samples : {1, 30}) {
      const double radius = index.search(points.slice(0, 1), min_samples + 2).distances.at(0, min_samples + 1);
      const DbscanClusters found = dbscan(index, radius, {.min_samples = min_samples, .result_device = device()});
      EXPECT_EQ(found.labels.device(), device());
      const DbscanClusters expected = dbscan(chunks, radius, {min_samples});
      expect_clusters(found,
                      {expected.labels.to_vector<Index>(), expected.core_rows.to_vector<Index>(), expected.count});
    }
  }
}

// Meeting each row from each other would take a million million steps.
TEST_P(DbscanTest, TwinsAndAWideRadiusMakeOneClusterWithoutMeetingEveryPair) {
  const Index rows = device().is_cpu() || device().info().is_gpu ? 1'000'000 : 10'000;
  Random random(2);
  for (const auto& [points, radius] : {std::pair(generated(rows, 3, dtype(), [] { return 1; }), 0.0),
                                       {generated(rows, 3, dtype(), [&] { return random.uniform(); }), HUGE_VAL}}) {
    const NeighborIndex index(MatrixSource(points), device());
    for (const Index min_samples : {Index{5}, rows, rows + 1}) {
      const DbscanClusters found = dbscan(index, radius, {min_samples});
      EXPECT_EQ(found.core_rows.rows(), min_samples > rows ? 0 : rows);
      EXPECT_TRUE(found.labels.to_vector<Index>() == std::vector<Index>(rows, min_samples > rows ? -1 : 0));
    }
  }
}

TEST_P(DbscanTest, ABorderRowTakesTheLowestLabelEvenIfAnotherClusterIsNearer) {
  const NeighborIndex index(matrix_of(
      {{9, 0, 0}, {2.75, 0, 0}, {3.5, 0, 0}, {3.5, 0, 0}, {1.75, 0, 0}, {1, 0, 0}, {0.5, 0, 0}, {0.5, 0, 0}}));
  expect_clusters(dbscan(index, 1, {4}), {{-1, 0, 0, 0, 0, 1, 1, 1}, {1, 5}, 2});
}

TEST_P(DbscanTest, ASumOfWeightsIsExactAndThenRounded) {
  const NeighborIndex index(generated(4, 3, dtype(), [] { return 1; }).to(device()));
  const auto is_core = [&](Index min_samples, std::vector<double> weights) {
    return dbscan(index, 1, {min_samples, std::move(weights)}).count == 1;
  };
  EXPECT_TRUE(is_core(1, {1. / 3, 1. / 3, 1. / 3, 0}));
  EXPECT_TRUE(is_core(1, {1e300, 1, -1e300, 0}));
  EXPECT_FALSE(is_core(2, {1e300, 1, -1e300, 0}));
  EXPECT_TRUE(is_core(1, {1 - 0x1p-53, 0x1p-54, 0, 0}));
  EXPECT_FALSE(is_core(1, {1 - 0x1p-53, 0x1p-54, -5e-324, 0}));
  EXPECT_TRUE(is_core(1, {1 - 0x1p-53, 0x1p-55, 0x1p-56, 0x1p-56}));
  EXPECT_FALSE(is_core(1, {1 - 0x1p-53, 0x1p-55, 0x1p-56, 0x1p-57}));
  EXPECT_TRUE(is_core(1'000'000, {1e-300, 0, 1e6, 0}));
  EXPECT_FALSE(is_core(1, {1e-300, 0, 0, 0}));
  EXPECT_FALSE(is_core(1, {0, 0, 0, 0}));
}

TEST_P(DbscanTest, OneRowOrNoneIsEnough) {
  const NeighborIndex one(matrix_of({{1, 2, 3}}));
  expect_clusters(dbscan(one, 1, {1}), {{0}, {0}, 1});
  expect_clusters(dbscan(one, 1, {2}), {{-1}, {}, 0});
  expect_clusters(dbscan(NeighborIndex(MatrixSource(Matrix(0, 3, dtype())), device()), 1), {});
}

TEST_P(DbscanTest, ItTakesAtMost64BytesARowBeyondTheIndex) {
  if (!device().is_cpu() && !device().info().is_gpu) GTEST_SKIP() << "it would take minutes";
  constexpr Index rows = 200'000;
  Random random(3);
  const Matrix points = clumps(rows, 3, dtype(), random);
  const std::size_t index_bytes = NeighborIndex(points).plan(1).index_bytes;
  const Device limited = device().with_memory_limit(index_bytes + 64 * rows);
  const NeighborIndex index(MatrixSource(points), limited, {.algorithm = NeighborAlgorithm::kd_tree});
  EXPECT_EQ(dbscan(index, 0.1, {10}).labels.to_vector<Index>(),
            dbscan(NeighborIndex(points), 0.1, {10}).labels.to_vector<Index>());
}

TEST_P(DbscanTest, NothingOfARowsSizePassesThroughTheHost) {
  if (device().is_cpu()) GTEST_SKIP() << "it is the host";
  constexpr Index rows = 4000;
  Random random(4);
  const NeighborIndex index(clumps(rows, 3, dtype(), random).to(device()));
  start_profile();
  EXPECT_GT(dbscan(index, 0.2, {.result_device = device()}).core_rows.rows(), rows / 2);
  std::uint64_t copied = 0;
  for (const DeviceWork& work : finish_profile().device_work) copied += work.bytes;
  EXPECT_LT(copied, rows);
}

TEST(Dbscan, RanksSendOnlyTheRowsNearAnotherRegion) {
  constexpr Index rows = 20'000;
  Random random(5);
  const Matrix points = generated(rows, 3, Dtype::float64, [&] { return random.uniform(); });
  on_ranks(2, [&](const Cluster& cluster) {
    const NeighborIndex index(MatrixSource(own_rows(points, cluster)), Device(), {}, cluster);
    const std::uint64_t before = cluster.bytes_sent();
    EXPECT_GT(dbscan(index, 0.04).count, 1);
    EXPECT_LT(cluster.sum(static_cast<Index>(cluster.bytes_sent() - before)), points.bytes());
  });
}

TEST(Dbscan, BadOptionsAreNamed) {
  const NeighborIndex index(Matrix(3, 1, std::vector{1.0, 2.0, 3.0}));
  EXPECT_TRUE(throws<OptionError>([&] { dbscan(index, -1); }, "radius"));
  EXPECT_TRUE(throws<OptionError>([&] { dbscan(index, NAN); }, "radius"));
  EXPECT_TRUE(throws<OptionError>([&] { dbscan(index, 1, {0}); }, "min_samples"));
  EXPECT_TRUE(throws<ShapeError>([&] { dbscan(index, 1, {1, std::vector{1.0}}); }, "1 weights for 3 rows"));
  EXPECT_TRUE(throws<DataError>([&] { dbscan(index, 1, {1, std::vector{1.0, HUGE_VAL, 1.0}}); }, "weight 1"));
  EXPECT_TRUE(throws<Interrupted>(
      [&] { dbscan(index, 1, {.min_samples = 2, .progress = [](const Progress&) { return false; }}); }, "cancelled"));
}

TEST(Dbscan, VerySmallAndVeryLargeRowsAreClusteredAlike) {
  for (const double scale : {1e-200, 1e200}) {
    const NeighborIndex index(Matrix(4, 1, std::vector{scale, 5 * scale, 2 * scale, 9 * scale}));
    expect_clusters(dbscan(index, 1.5 * scale, {2}), {{0, -1, 0, -1}, {0, 2}, 1});
  }
}

}  // namespace
}  // namespace tandem
