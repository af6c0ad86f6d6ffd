// Every algorithm, metric and budget against one plain reference, on seeded random cases.

#include <cmath>
#include <numbers>

#include "core/dispatch.h"
#include "core/random.h"
#include "neighbors/reference.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"
#include "tandem/neighbors/estimates.h"

namespace tandem {
namespace {

void expect_lists(const NeighborLists& lists, const std::vector<Ranking>& expected, double radius) {
  std::vector<Index> starts = {0};
  std::vector<Index> rows;
  std::vector<double> distances;
  for (const Ranking& ranking : expected) {
    for (const Hit& hit : ranking) {
      if (hit.distance > radius) break;
      rows.push_back(hit.row);
      distances.push_back(hit.distance);
    }
    starts.push_back(std::ssize(rows));
  }
  EXPECT_EQ(lists.starts, starts);
  EXPECT_EQ(lists.found.indices.to_vector<Index>(), rows);
  EXPECT_EQ(lists.found.distances.to_vector<double>(), distances);
}

ON_EVERY_DEVICE(SearchQuestionsTest);

TEST_P(SearchQuestionsTest, EveryAlgorithmMetricAndBudgetAgreesWithTheReference) {
  Random random(1);
  const std::vector<IndexOptions> rulers = {
      {}, {.metric = Metric::manhattan}, {.metric = Metric::chebyshev, .box = {4, 0, 4}}, {.box = {4, 4, 4}}};
  for (int round = 0; round < 24; ++round) {
    const bool is_grid = random.below(2) == 0;  // A grid has twins, and rows at exactly the radius.
    const auto value = [&] { return is_grid ? static_cast<double>(random.below(8)) / 2 : 3.99 * random.uniform(); };
    const Matrix points =
        generated(round % 5 == 0 ? 2 + random.below(40) : 1500 + random.below(2000), 3, dtype(), value);
    const bool is_own = random.below(2) == 0;
    const Matrix queries =
        is_own ? points.slice(0, std::min<Index>(points.rows(), 60)) : generated(60, 3, dtype(), value);
    IndexOptions options = rulers[round % rulers.size()];
    const auto expected =
        with_real_type(dtype(), [&]<class T>() { return rank_all<T>(points, queries, options, is_own); });
    const Index k = 1 + random.below(std::min<Index>(points.rows() - 1, 32));
    const double radius = expected[0][k - 1].distance;

    Device home = device();
    options.algorithm =
        std::array{NeighborAlgorithm::kd_tree, NeighborAlgorithm::brute, NeighborAlgorithm::buffer_kd_tree}[round % 3];
    if (options.algorithm == NeighborAlgorithm::buffer_kd_tree && round % 2 == 0) {
      options.chunks = 1 + random.below(40);
      options.buffer_queries = 1 + random.below(70);
      options.batch_queries = std::min(*options.buffer_queries, 1 + random.below(9));
    } else if (options.algorithm == NeighborAlgorithm::buffer_kd_tree) {
      options.algorithm = NeighborAlgorithm::automatic;
      home = home.with_memory_limit(7000 * size_of(dtype()));
    }
    const NeighborIndex built(MatrixSource(points), home, options);
    const NeighborIndex index = round % 7 == 2 ? NeighborIndex(built.arrays(), home) : built;
    SCOPED_TRACE(testing::Message() << "round " << round << ", " << to_string(index.plan(k)));
    expect_nearest(index.search(queries, k, {.exclude_own_row = is_own}), expected, HUGE_VAL);
    expect_nearest(index.search(queries, k, {.exclude_own_row = is_own, .radius = radius}), expected, radius);
    expect_lists(index.within(MatrixSource(queries), radius, {.exclude_own_row = is_own}), expected, radius);
    EXPECT_EQ(index.points().to_vector<double>(), points.to_vector<double>());
  }
}

TEST_P(SearchQuestionsTest, WideRowsStayExactFarFromTheOriginAndOnNearTies) {
  Random random(2);
  const double far = 0.001 / epsilon();
  const std::vector<std::function<double()>> kinds = {
      [&] { return random.uniform(); },
      [&] { return far + random.uniform(); },
      [&] { return static_cast<double>(random.below(2)) * (1 + 4 * epsilon() * random.uniform()); },
      [&, i = 0]() mutable {
        return (i++ / 40 % 2 == 0 ? far : -far) + random.uniform();
      },  // The centre is in neither cluster.
      [&] { return random.uniform() * (dtype() == Dtype::float32 ? 1e-15 : 1e-150); },
      [&] { return (random.below(2) == 0 ? -1 : 1) * (dtype() == Dtype::float32 ? 1.03e18 : 7.49e152); },
      [] { return 3; }};
  for (const auto& kind : kinds) {
    const Matrix points = generated(1500, 40, dtype(), kind);
    const Matrix queries = points.slice(0, 20);
    const auto expected = with_real_type(dtype(), [&]<class T>() { return rank_all<T>(points, queries, {}, true); });
    const NeighborIndex index(MatrixSource(points), device(), {.algorithm = NeighborAlgorithm::brute});
    expect_nearest(index.search(queries, 7, {.exclude_own_row = true}), expected, HUGE_VAL);
    expect_nearest(index.search(queries, 7, {.exclude_own_row = true, .radius = expected[0][3].distance}), expected,
                   expected[0][3].distance);
  }
}

TEST_P(SearchQuestionsTest, CosineIgnoresLengthAndPutsAZeroRowAtOne) {
  const Matrix points = matrix_of({{1e30, 0}, {0, 0}, {-3, 0}, {1e-30, 1e-30}});
  const NeighborIndex index(MatrixSource(points), device(), {.metric = Metric::cosine});
  const Neighbors found = index.search(matrix_of({{2, 0}, {0, 0}}), 4);
  EXPECT_THAT(found.indices.row(0).to_vector<Index>(), testing::ElementsAre(0, 3, 1, 2));
  EXPECT_TRUE(is_close(found.distances, {0, 1 - std::sqrt(0.5), 1, 2, 1, 1, 1, 1}, 2 * epsilon()));
  EXPECT_EQ(index.search(*index.own_rows(), 1).distances.at(1, 0), found.distances.at(1, 0));
}

TEST_P(SearchQuestionsTest, HaversineCrossesTheDateLineAndResolvesArcseconds) {
  const double arcsecond = 0x1p-12;
  const Matrix places = matrix_of({{0, 179.5}, {90, 17}, {10, 20}, {10 + arcsecond, 20}});
  const NeighborIndex index(MatrixSource(places), device(), {.metric = Metric::haversine, .degrees = true});
  const Neighbors found = index.search(matrix_of({{0, -179.5}, {89, -100}, {10 + 3 * arcsecond, 20}}), 1);
  EXPECT_THAT(found.indices.to_vector<Index>(), testing::ElementsAre(0, 1, 3));
  EXPECT_TRUE(is_close(found.distances, {1, 1, 2 * arcsecond}, 1e-13));
  EXPECT_THAT(index.count_within(*index.own_rows(), 1.01 * arcsecond, {.exclude_own_row = true}),
              testing::ElementsAre(0, 0, 1, 1));
  EXPECT_TRUE(throws<DataError>([&] { index.search(matrix_of({{0, 0}, {120, 10}}), 1); },
                                "row 1 of the queries has latitude 120"));
}

TEST_P(SearchQuestionsTest, APeriodicBoxWrapsWhatLiesOutsideIt) {
  const NeighborIndex index(MatrixSource(matrix_of({{-1}, {25}})), device(), {.box = {10}});
  EXPECT_THAT(index.search(matrix_of({{31}}), 2).distances.to_vector<double>(), testing::ElementsAre(2, 4));
}

TEST_P(SearchQuestionsTest, ChunksThatNobodyWaitsForAreSkipped) {
  const Matrix line(4096, 3, dtype());
  line.generate([](Index row, Index) { return row; });
  const NeighborIndex index(MatrixSource(line), device(), {.depth = 4});
  EXPECT_EQ(index.plan(1).chunks, 16);
  clear_profile();
  set_profiling(true);
  index.search(line.slice(10, 20), 3);
  set_profiling(false);
  const std::vector<ProfileEntry> entries = profile_entries();
  EXPECT_EQ(std::ranges::find(entries, "search_kd_tree", &ProfileEntry::operation)->calls, 1);
  clear_profile();
}

TEST_P(SearchQuestionsTest, EstimatesFollowTheirDefinitions) {
  const Matrix points = matrix_of({{0}, {0}, {1}, {4}});
  const MatrixSource queries(matrix_of({{0}, {2}, {3}}).to(Device()));
  const Matrix targets(4, 2, std::vector<double>{10, 1, 20, 1, 30, 1, 60, 1});
  const Matrix labels(4, 1, std::vector{2, 2, 1, 0});
  for (const IndexOptions& options : {IndexOptions{}, {.chunks = 2}}) {
    const NeighborIndex index(MatrixSource(points), device(), options);
    EXPECT_TRUE(is_close(neighbor_means(index, queries, targets, {3}), {20, 1, 20, 1, 100.0 / 3, 1}, 1e-15));
    EXPECT_TRUE(is_close(neighbor_means(index, queries, targets, {3, Weights::distance}),
                         {15, 1, 22.5, 1, (60 + 15 + 10.0 / 3) / (1.5 + 1.0 / 3), 1}, 1e-15));
    const Matrix votes = neighbor_votes(index, queries, labels, 3, {2});
    EXPECT_TRUE(is_close(votes, {0, 0, 1, 0, 0.5, 0.5, 0.5, 0.5, 0}, 0));
    EXPECT_THAT(row_argmax(votes).columns.to_vector<Index>(), testing::ElementsAre(2, 1, 0));

    const OutlierFactors own = find_outlier_factors(index, 1);
    EXPECT_TRUE(is_close(own.factors, {1, 1, 1, 3}, 1e-14));
    EXPECT_TRUE(is_close(outlier_factors_of(index, queries, 1, own), {1, 1, 1}, 1e-14));
  }
}

TEST(SearchPlans, FollowTheDataAndTheBudget) {
  Random random(0);
  const Matrix cube = generated(20'000, 40, Dtype::float32, [&] { return random.uniform(); });
  const Matrix sheet = cube.reshape(400'000, 2).slice(0, 20'000) * cube.slice(0, 2);
  EXPECT_EQ(NeighborIndex(cube).algorithm(), NeighborAlgorithm::brute);
  EXPECT_EQ(NeighborIndex(sheet).algorithm(), NeighborAlgorithm::kd_tree);
  EXPECT_LT(NeighborIndex(sheet).plan(1).index_bytes, 2 * sheet.bytes());

  const Device tight = Device().with_memory_limit(sheet.bytes() / 4);
  const SearchPlan plan = NeighborIndex(MatrixSource(sheet), tight).plan(5);
  EXPECT_EQ(plan.algorithm, NeighborAlgorithm::buffer_kd_tree);
  EXPECT_LE(plan.device_bytes, sheet.bytes() / 4);

  const std::vector<PlanTiming> timings =
      tune_buffer_tree(MatrixSource(sheet), MatrixSource(sheet.slice(0, 100)), 5, tight);
  EXPECT_EQ(timings.size(), 6);
  EXPECT_TRUE(
      std::ranges::is_sorted(timings, {}, [](const PlanTiming& t) { return t.build_seconds + t.search_seconds; }));
}

TEST(SearchPlans, NameWhatCannotBeDone) {
  const MatrixSource points(Matrix(1000, 3, std::vector<float>(3000)));
  const auto build = [&](const IndexOptions& options, std::size_t limit = 1 << 20) {
    NeighborIndex(MatrixSource(points), Device().with_memory_limit(limit), options);
  };
  EXPECT_TRUE(throws<MemoryError>([&] { build({}, 100); }, "even in chunks"));
  EXPECT_TRUE(
      throws<OptionError>([&] { build({.algorithm = NeighborAlgorithm::brute, .chunks = 2}); }, "for buffer_kd_tree"));
  EXPECT_TRUE(throws<ShapeError>([&] { build({.box = {1, 2}}); }, "2 periods for 3 columns"));
  EXPECT_TRUE(throws<ShapeError>([&] { build({.metric = Metric::haversine}); }, "takes 2 columns"));
  EXPECT_TRUE(
      throws<FileError>([&] { build({.chunks = 8, .scratch_folder = "/no/such/folder"}, 30'000); }, "/no/such/folder"));
  const NeighborIndex index(MatrixSource{points}, Device());
  EXPECT_TRUE(throws<OptionError>([&] { index.count_within(points, -1); }, "radius"));
  EXPECT_TRUE(throws<DataError>(
      [&] { index.within(points, 1, std::vector<Index>(1000, 1), [](Index, const NeighborLists&) {}); }, "counts"));
}

}  // namespace
}  // namespace tandem
