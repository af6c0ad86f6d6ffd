// The filtered search against the plain reference, on seeded cases that are hard for products of low precision.

#include <fmt/core.h>

#include <map>

#include "core/dispatch.h"
#include "core/random.h"
#include "neighbors/execute/state.h"
#include "neighbors/reference.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"
#include "tandem/neighbors/index.h"

namespace tandem {
namespace {

ON_EVERY_DEVICE(FilterTest);

IndexOptions brute() { return {.algorithm = NeighborAlgorithm::brute}; }

// Clusters with a falling spectrum, as principal components have.
Matrix clustered_rows(Index rows, Index cols, std::uint64_t seed) {
  Random random(seed);
  const Matrix centers = generated(8, cols, Dtype::float64, [&] { return 3 * random.normal(); });
  const std::span<double> center = centers.values<double>();
  std::vector<double> values;
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0, cluster = random.below(8); col < cols; ++col) {
      values.push_back((center[cluster * cols + col] + random.normal()) / std::sqrt(static_cast<double>(col + 1)));
    }
  }
  return {rows, cols, values};
}

// Each spoils clustered rows in one way. It is given a value's row and column, and the rows as they were.
using Spoiler = std::function<double(Index row, Index col, const double* values, Index cols)>;

std::map<std::string, Spoiler> spoilers(Dtype dtype) {
  const bool is_single = dtype == Dtype::float32;
  const double epsilon = is_single ? 0x1p-23 : 0x1p-52;
  const auto each = [](auto change) -> Spoiler {
    return [=](Index row, Index col, const double* values, Index cols) {
      return change(row, col, values[row * cols + col]);
    };
  };
  const auto repeated = [](Index distinct) -> Spoiler {
    return [=](Index row, Index col, const double* values, Index cols) { return values[row % distinct * cols + col]; };
  };
  return {
      {"ordinary", each([](Index, Index, double x) { return x; })},
      {"far from the origin", each([=](Index, Index, double x) { return x + (is_single ? 1e5 : 1e13); })},
      {"two far clusters", each([](Index row, Index, double x) { return x + (row % 3 == 0 ? 1e5 : 0); })},
      {"one wide column", each([](Index, Index col, double x) { return col == 2 ? x * 1e6 : x; })},
      {"a cell of -9999", each([](Index row, Index col, double x) { return row == 5 && col == 1 ? -9999 : x; })},
      {"cells of 1e15", each([](Index row, Index col, double x) { return (row + 31 * col) % 997 == 3 ? 1e15 : x; })},
      {"exact ties", each([](Index, Index col, double x) { return col < 9 ? std::round(x) : 0; })},
      {"near ties", each([=](Index row, Index col, double x) {
         return ((row >> col % 4) % 2 == 0 ? 1 : -1) * (1 + 2 * epsilon * x);
       })},
      {"each row ten times", repeated(200)},
      {"three distinct rows", repeated(3)},
      {"small", each([=](Index, Index, double x) { return x * (is_single ? 1e-12 : 1e-140); })},
      {"large", each([=](Index, Index, double x) { return x * (is_single ? 1e16 : 1e150); })}};
}

Matrix spoiled(const Matrix& rows, const Spoiler& spoiler, Dtype dtype) {
  Matrix points(rows.rows(), rows.cols(), dtype);
  const double* const values = rows.values<double>().data();
  points.generate([&](Index row, Index col) { return spoiler(row, col, values, rows.cols()); });
  return points;
}

std::vector<Ranking> ranked(const Matrix& points, const Matrix& queries, bool excludes_own_row) {
  return with_real_type(points.dtype(), [&]<class T>() { return rank_all<T>(points, queries, {}, excludes_own_row); });
}

Index calls_of(const Profile& profile, std::string_view kernel) {
  Index calls = 0;
  for (const DeviceWork& work : profile.device_work) calls += work.name == kernel ? work.calls : 0;
  return calls;
}

TEST_P(FilterTest, FindsThePlainSearchsRowsInHardData) {
  // A processor that stands in for a GPU compiles for long, and for each width anew.
  const bool is_quick = device().is_cpu() || device().info().is_gpu;
  const std::vector<Index> widths = is_quick ? std::vector<Index>{8, 17, 50, 64, 131} : std::vector<Index>{17, 32};
  const std::vector<Index> ks = is_quick ? std::vector<Index>{1, 5, 15, 70, 300} : std::vector<Index>{1, 5, 15};
  Random random(1);
  for (int round = 0; round < (device().info().is_gpu ? 6 : is_quick ? 2 : 1); ++round) {
    for (const auto& [name, spoiler] : spoilers(dtype())) {
      const Index cols = widths[random.below(std::ssize(widths))];
      const Index k = ks[random.below(std::ssize(ks))];
      const Index rows = std::max<Index>(400, 32768 / cols + 1) + random.below(round % 2 == 0 ? 6000 : 1800);
      SCOPED_TRACE(fmt::format("{}: {} x {}, k {}", name, rows, cols, k));
      const Matrix all = spoiled(clustered_rows(rows + 40, cols, random.bits()), spoiler, dtype());
      const Matrix points = all.slice(0, rows);
      const NeighborIndex index(MatrixSource(points), device(), brute());

      const Matrix own = points.slice(0, 70);
      const std::vector<Ranking> expected = ranked(points, own, true);
      expect_nearest(index.search(own, k, {.exclude_own_row = true}), expected, HUGE_VAL);
      const double radius = expected[0][k / 2].distance;
      expect_nearest(index.search(own, k, {.exclude_own_row = true, .radius = radius}), expected, radius);
      const Matrix others = all.slice(rows, rows + 1 + random.below(40));
      expect_nearest(index.search(others, k), ranked(points, others, false), HUGE_VAL);
    }
  }
}

TEST_P(FilterTest, TakesEveryCountOfRowsAroundATile) {
  for (const Index rows : {1024, 1025, 2048, 2049, 17 * 1024 + 1, 33 * 1024 + 3}) {
    SCOPED_TRACE(rows);
    const Matrix points = clustered_rows(rows, 32, rows).to(dtype());
    // Queries beyond the last split have a short tile for their home.
    const Matrix queries = points.slice(0, 24).clone();
    fill(queries.slice(0, 2), 50);
    const NeighborIndex index(MatrixSource(points), device(), brute());
    expect_nearest(index.search(queries, 15), ranked(points, queries, false), HUGE_VAL);
  }
}

// This case is small enough for Oclgrind, and has both kinds of list for the best.
TEST_P(FilterTest, TakesJustOverOneTile) {
  const Matrix points = clustered_rows(1030, 32, 11).to(dtype());
  const NeighborIndex index(MatrixSource(points), device(), brute());
  for (const Index k : {5, 70}) {
    expect_nearest(index.search(points.slice(0, 2), k), ranked(points, points.slice(0, 2), false), HUGE_VAL);
  }
}

TEST_P(FilterTest, TakesFewerRowsThanATile) {
  if (!device().is_cpu() && !device().info().is_gpu) GTEST_SKIP() << "one more width would only take long to compile";
  for (const Index rows : {129, 160, 1023}) {
    const Matrix points = clustered_rows(rows, 300, rows).to(dtype());
    const NeighborIndex index(MatrixSource(points), device(), brute());
    for (const Index k : {Index{1}, rows}) {
      expect_nearest(index.search(points.slice(0, 70), k), ranked(points, points.slice(0, 70), false), HUGE_VAL);
    }
  }
}

TEST_P(FilterTest, TakesAnyK) {
  const Matrix points = clustered_rows(20'000, 17, 2).to(dtype());
  for (const auto& [rows, k] : {std::pair<Index, Index>{20'000, 600}, {20'000, 1100}, {3000, 2999}}) {
    const Matrix some = points.slice(0, rows);
    const std::vector<Ranking> expected = ranked(some, some.slice(0, 5), true);
    const NeighborIndex index(MatrixSource(some), device(), brute());
    expect_nearest(index.search(some.slice(0, 5), k, {.exclude_own_row = true}), expected, HUGE_VAL);
  }
}

TEST_P(FilterTest, TakesRowsTooLongForLocalMemory) {
  for (const Index cols : {1000, 2100}) {
    if (cols == 1000 && !device().info().is_gpu) continue;
    const Matrix points = clustered_rows(1100, cols, 3).to(dtype());
    const NeighborIndex index(MatrixSource(points), device(), brute());
    expect_nearest(index.search(points.slice(0, 9), 5), ranked(points, points.slice(0, 9), false), HUGE_VAL);
  }
}

// Seen from the origin, rows of length 1 differ by less than the product's error, so nearly all of them survive.
TEST_P(FilterTest, DropsNoSurvivorWhenAListOverflows) {
  Random random(4);
  const Matrix points = generated(12'000, 17, dtype(), [&] { return random.below(2) == 0 ? 0.25 : -0.25; });
  const Matrix moved = points + generated(12'000, 17, dtype(), [&] { return 1e-5 * random.uniform(); });
  const Matrix queries = generated(3, 17, dtype(), [] { return 0; });
  for (const bool ties_exactly : {false, true}) {
    const Matrix& rows = ties_exactly ? points : moved;
    const NeighborIndex index(MatrixSource(rows), device(), brute());
    start_profile();
    expect_nearest(index.search(queries, 5), ranked(rows, queries, false), HUGE_VAL);
    const Profile profile = finish_profile();
    if (device().is_cpu()) continue;
    EXPECT_EQ(calls_of(profile, "walk") > 0, ties_exactly);
    if (!ties_exactly) {
      EXPECT_GT(calls_of(profile, "screen"), 2);
    }
  }
}

TEST_P(FilterTest, KeepsToAMemoryBudget) {
  const Matrix points = clustered_rows(20'000, 32, 5).to(dtype());
  const Matrix queries = points.slice(0, 60);
  const std::vector<Ranking> expected = ranked(points, queries, true);
  for (const auto& [bytes, options] : {std::pair{points.bytes() * 5 / 2, brute()},
                                       {points.bytes() * 9 / 10, {.algorithm = NeighborAlgorithm::buffer_kd_tree}}}) {
    const NeighborIndex index(MatrixSource(points), device().with_memory_limit(bytes), options);
    start_profile();
    expect_nearest(index.search(queries, 5, {.exclude_own_row = true}), expected, HUGE_VAL);
    const Profile profile = finish_profile();
    EXPECT_EQ(calls_of(profile, "walk"), 0);
  }
}

TEST_P(FilterTest, TakesABufferTreeWhoseChunksAreTinyOrEmpty) {
  const Matrix queries = clustered_rows(9, 32, 12).to(dtype());
  const Matrix twins = generated(40, 32, dtype(), [] { return 1; });
  for (const Matrix& points : {queries.slice(0, 0), queries.slice(0, 3), twins}) {
    const NeighborIndex index(MatrixSource(points), device(), {.chunks = 30});
    expect_nearest(index.search(queries, 5, {.radius = 100}), ranked(points, queries, false), 100);
  }
}

TEST(FilteredSearch, LeavesRowsBeyondItsBoundToTheWalk) {
  for (const Index cols : {most_filtered_cols, most_filtered_cols + 1}) {
    const NeighborIndex index(generated(2, cols, Dtype::float32, [] { return 1; }), {.chunks = 1});
    EXPECT_EQ(state_of(index).is_filtered(), cols == most_filtered_cols);
  }
}

TEST_P(FilterTest, GivesTheTreesCosineNeighbours) {
  const Matrix points = clustered_rows(5000, 30, 6).to(dtype());
  fill(points.row(3), 0);
  const Neighbors expected =
      NeighborIndex(points, {NeighborAlgorithm::kd_tree, Metric::cosine}).search(points.slice(0, 100), 15);
  const Neighbors found = NeighborIndex(MatrixSource(points), device(), {NeighborAlgorithm::brute, Metric::cosine})
                              .search(points.slice(0, 100), 15);
  EXPECT_EQ(found.indices.to_vector<Index>(), expected.indices.to_vector<Index>());
  EXPECT_EQ(found.distances.to_vector<double>(), expected.distances.to_vector<double>());
}

TEST_P(FilterTest, GivesTheTreesNeighboursInManyBatches) {
  if (!device().info().is_gpu) GTEST_SKIP() << "it is large";
  for (const auto& [name, spoiler] : spoilers(dtype())) {
    SCOPED_TRACE(name);
    const Matrix points = spoiled(clustered_rows(150'000, 24, 7), spoiler, dtype()).to(device());
    const Neighbors expected = NeighborIndex(points, {.algorithm = NeighborAlgorithm::kd_tree}).search(points, 10);
    const Neighbors found = NeighborIndex(points, brute()).search(points, 10);
    EXPECT_TRUE(found.indices.to_vector<Index>() == expected.indices.to_vector<Index>());
    EXPECT_TRUE(found.distances.to_vector<double>() == expected.distances.to_vector<double>());
  }
}

TEST_P(FilterTest, OpensAnIndexWhoseRowsWereSavedInTheirGivenOrder) {
  const Matrix points = clustered_rows(3000, 17, 8).to(dtype());
  const std::vector<Ranking> expected = ranked(points, points.slice(0, 9), false);
  IndexArrays unsplit = NeighborIndex(points, {NeighborAlgorithm::brute, Metric::manhattan}).arrays();
  unsplit.metadata["metric"] = "euclidean";
  for (const IndexArrays& arrays : {unsplit, NeighborIndex(points, brute()).arrays()}) {
    const NeighborIndex index(arrays, device());
    EXPECT_EQ(index.algorithm(), NeighborAlgorithm::brute);
    EXPECT_TRUE(index.arrays().tensors.contains("tree0_boxes"));
    EXPECT_EQ(index.points().to_vector<double>(), points.to_vector<double>());
    expect_nearest(index.search(points.slice(0, 9), 5), expected, HUGE_VAL);
  }
  // Putting the rows in order takes more memory than holding them did.
  const NeighborIndex tight(unsplit, device().with_memory_limit(points.bytes() * 3 / 2));
  expect_nearest(tight.search(points.slice(0, 9), 5), expected, HUGE_VAL);
}

Matrix repeated(const Matrix& rows) {
  Matrix copies(10 * rows.rows(), rows.cols(), rows.dtype());
  for (Index row = 0; row < copies.rows(); ++row) copies.copy_from(rows.row(row / 10), {.at = row});
  return copies;
}

TEST(AutomaticAlgorithm, LeansToTheTreeWhereRowsRepeat) {
  Random random(10);
  const Matrix rows = generated(100'000, 13, Dtype::float32, [&] { return random.uniform(); });
  EXPECT_EQ(NeighborIndex(rows).algorithm(), NeighborAlgorithm::brute);
  EXPECT_EQ(NeighborIndex(repeated(rows.slice(0, 10'000))).algorithm(), NeighborAlgorithm::kd_tree);
}

TEST(AutomaticAlgorithm, FollowsTheDimensionsThatTheRowsFill) {
  for (const Index cols : {20, 50, 300}) {
    SCOPED_TRACE(cols);
    Random random(9);
    const Matrix full = generated(5000, cols, Dtype::float32, [&] { return random.normal(); });
    const Matrix plane = generated(5000, 2, Dtype::float32, [&] { return random.uniform(); }) * full.slice(0, 2);
    for (const Matrix& rows : {full, repeated(full)}) {
      EXPECT_EQ(NeighborIndex(rows).algorithm(), NeighborAlgorithm::brute);
    }
    for (const Matrix& rows : {plane, repeated(plane)}) {
      EXPECT_EQ(NeighborIndex(rows).algorithm(), NeighborAlgorithm::kd_tree);
    }
  }
}

}  // namespace
}  // namespace tandem
