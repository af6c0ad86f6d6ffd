// Searches of very small and very large values, alone and beside each other.

#include <cmath>

#include "core/random.h"
#include "distributed/ranks.h"
#include "tandem/neighbors/estimates.h"

namespace tandem {
namespace {

// Multiples of 2^-10 in [-1, 1), which every power of two below scales exactly. One row in eight is the same.
Matrix scaled_rows(Index rows, Index cols, Dtype dtype, std::uint64_t seed, int exponent) {
  const Matrix points(rows, cols, dtype);
  points.generate([&, random = Random(seed)](Index row, Index) mutable {
    return std::ldexp(row % 8 == 0 ? 0.25 : static_cast<double>(random.below(2048) - 1024) / 1024, exponent);
  });
  return points;
}

struct Setting {
  IndexOptions options;
  Index cols = 3;
  double radius = 0.25;
};

// Every kind of answer for rows multiplied by 2^exponent, with the distances divided by it again.
std::vector<std::vector<double>> scaled_answers(Setting setting, Dtype dtype, int exponent, const Device& device,
                                                bool is_reopened = false, const Cluster& cluster = {}) {
  for (double& period : setting.options.box) period = std::ldexp(period, exponent);
  const int length = setting.options.metric == Metric::cosine ? 0 : exponent;
  const double radius = std::ldexp(setting.radius, length);
  const Matrix points = own_rows(scaled_rows(320, setting.cols, dtype, 1, exponent), cluster);
  const MatrixSource queries(own_rows(scaled_rows(24, setting.cols, dtype, 2, exponent), cluster));
  NeighborIndex index(MatrixSource(points), device, setting.options, cluster);
  if (is_reopened) index = NeighborIndex(index.arrays(), device);

  std::vector<std::vector<double>> answers;
  const auto add = [&](const Matrix& own, int power = 0) {
    for (double& value : answers.emplace_back(all_gather_rows(cluster, own).to_vector<double>())) {
      value = std::ldexp(value, -power);
    }
  };
  for (const Neighbors& found :
       {index.search(queries, 4), index.search(queries, 4, {.radius = radius}), index.within(queries, radius).found}) {
    add(found.indices);
    add(found.distances, length);
  }
  add(Matrix(queries.rows(), 1, index.count_within(queries, radius)));
  const Matrix labels(320, 1, dtype);
  labels.generate([](Index row, Index) { return row % 3; });
  add(neighbor_votes(index, queries, own_rows(labels, cluster), 3, {4, Weights::distance}));
  const OutlierFactors own = find_outlier_factors(index, 4);
  add(own.factors);
  add(outlier_factors_of(index, queries, 4, own));
  return answers;
}

const std::vector<Setting>& settings() {
  static const std::vector<Setting> all = {{{}},
                                           {{.algorithm = NeighborAlgorithm::brute}},
                                           {{.algorithm = NeighborAlgorithm::brute}, 40, 4.5},
                                           {{.chunks = 3}},
                                           {{.metric = Metric::manhattan}},
                                           {{.metric = Metric::chebyshev, .box = {1.5, 0, 1.5}}},
                                           {{.box = {1, 1, 1}}},
                                           {{.metric = Metric::cosine}, 3, 0.05}};
  return all;
}

std::vector<int> exponents_for(Dtype dtype) {
  return dtype == Dtype::float32 ? std::vector{-135, -80, 40, 100} : std::vector{-600, -80, 500, 900};
}

ON_EVERY_DEVICE(MagnitudeTest);

TEST_P(MagnitudeTest, APowerOfTwoChangesOnlyTheDistancesExponents) {
  for (int round = 0; const Setting& setting : settings()) {
    const auto expected = scaled_answers(setting, dtype(), 0, Device());
    for (const int exponent : exponents_for(dtype())) {
      const auto found = scaled_answers(setting, dtype(), exponent, device(), ++round % 3 == 0);
      // Subnormal distances lose digits, but their rows are still right.
      EXPECT_TRUE(exponent < -126 && dtype() == Dtype::float32 ? found[0] == expected[0] : found == expected)
          << "round " << round << ", 2^" << exponent;
    }
  }
}

TEST(Magnitudes, ChangeNothingAmongRanksOrSeveralDevices) {
  for (const Setting& setting : {settings()[0], settings()[6]}) {
    const auto expected = scaled_answers(setting, Dtype::float32, 0, Device());
    for (const int exponent : {-80, 100}) {
      on_ranks(3, [&](const Cluster& cluster) {
        EXPECT_TRUE(scaled_answers(setting, Dtype::float32, exponent, Device(), false, cluster) == expected);
      });
      for (const std::string& name : device_pairs()) {
        EXPECT_TRUE(scaled_answers(setting, Dtype::float32, exponent, Device(name)) == expected) << name;
      }
    }
  }
}

TEST_P(MagnitudeTest, TinyGapsCountBesideLargeValues) {
  const double tiny = dtype() == Dtype::float32 ? 0x1p-86 : 0x1p-600;
  const auto expect_nearest = [&](const Matrix& points, const Matrix& queries, const std::vector<Index>& rows,
                                  const std::vector<double>& distances) {
    const NeighborIndex index(points);
    const Neighbors found = index.search(queries, 1);
    EXPECT_EQ(found.indices.device(), device());
    EXPECT_EQ(found.indices.to_vector<Index>(), rows);
    EXPECT_EQ(found.distances.to_vector<double>(), distances);
    EXPECT_EQ(index.count_within(MatrixSource(queries.row(0)), distances[0] / 2).front(), 0);
    EXPECT_EQ(index.points().to_vector<double>(), points.to_vector<double>());
  };
  expect_nearest(matrix_of({{1, tiny}, {1, 9 * tiny}}), matrix_of({{1, 7 * tiny}}), {1}, {2 * tiny});
  expect_nearest(matrix_of({{1}, {tiny}, {9 * tiny}}), matrix_of({{7 * tiny}, {3}}), {2, 0}, {2 * tiny, 2});
  // Only the queries are tiny, or only they are not.
  expect_nearest(matrix_of({{1}, {0}}), matrix_of({{tiny}}), {1}, {tiny});
  expect_nearest(matrix_of({{tiny}, {9 * tiny}}), matrix_of({{0}, {1e6}}), {0, 0}, {tiny, 1e6});
  const double huge = dtype() == Dtype::float32 ? 0x1p100 : 0x1p900;
  expect_nearest(matrix_of({{0}, {1}}), matrix_of({{huge}, {0.75}}), {0, 1}, {huge, 0.25});
}

TEST_P(MagnitudeTest, AGapThatNoScaleCanHoldIsRefusedOnlyWhereItMatters) {
  const double tiny = dtype() == Dtype::float32 ? 0x1p-140 : 0x1p-1060;
  const Matrix points = matrix_of({{1, tiny}, {1, 9 * tiny}, {2, tiny}, {2, tiny}});
  const NeighborIndex built(points);
  for (const NeighborIndex& index : {built, NeighborIndex(built.arrays(), device())}) {
    EXPECT_THAT(index.search(points.slice(2, 4), 2).indices.to_vector<Index>(), testing::ElementsAre(2, 3, 2, 3));
    EXPECT_TRUE(
        throws<DataError>([&] { index.search(points, 1); }, "query 1 and reference row 0 differ by too little"));
    EXPECT_TRUE(throws<DataError>([&] { index.within(*index.own_rows(), 0.5); }, "differ by too little"));
    EXPECT_TRUE(throws<DataError>([&] { index.count_within(*index.own_rows(), 0); }, "a radius of 0"));
  }
  on_ranks(2, [&](const Cluster& cluster) {
    const MatrixSource own(points.to(Device()).row(cluster.rank()));
    const NeighborIndex index(own, {}, {}, cluster);
    EXPECT_TRUE(throws<DataError>([&] { index.search(own, 1); }, "differ by too little"));
  });
}

// As the release stored them, with no power of two.
TEST_P(MagnitudeTest, AnIndexOfUnscaledTinyRowsGivesTheRightAnswers) {
  const double tiny = dtype() == Dtype::float32 ? 0x1p-86 : 0x1p-600;
  IndexArrays arrays = NeighborIndex(matrix_of({{1}, {5}, {4}})).arrays();
  for (const Index row : {0, 1, 2}) {
    const Matrix& leaves = arrays.tensors["tree0_leaves"];
    leaves.set(0, row, leaves.at(0, row) * tiny);
  }
  const NeighborIndex index(arrays, device());
  const Neighbors found = index.search(*index.own_rows(), 1, {.exclude_own_row = true});
  EXPECT_THAT(found.indices.to_vector<Index>(), testing::ElementsAre(2, 2, 1));
  EXPECT_THAT(found.distances.to_vector<double>(), testing::ElementsAre(3 * tiny, tiny, tiny));
  arrays.metadata["scale_exponent"] = "9999";
  EXPECT_TRUE(throws<DataError>([&] { NeighborIndex(arrays, device()); }, "unsound scale"));
}

TEST(Magnitudes, AStreamGoesOnFromTheQueryThatNeededAnotherScale) {
  const Matrix points(2, 1, std::vector<float>{0, 1});
  const MatrixSource queries(Matrix(5, 1, std::vector<float>{1, 2, 0, 0x1p-90, 1}));
  const NeighborIndex index(MatrixSource(points), {}, {.buffer_queries = 2});
  struct Sink final : RowSink {
    void write(Index first_row, std::span<const Matrix> parts) override {
      EXPECT_EQ(first_row, std::ssize(distances));
      std::ranges::copy(parts[1].values<float>(), std::back_inserter(distances));
    }
    std::vector<float> distances;
  } nearest, lists;
  index.search(queries, 1, nearest);
  EXPECT_THAT(nearest.distances, testing::ElementsAre(0, 1, 0, 0x1p-90, 0));
  index.within(queries, 0.5, {1, 0, 1, 1, 1}, [&](Index, const NeighborLists& some) {
    std::ranges::copy(some.found.distances.values<float>(), std::back_inserter(lists.distances));
  });
  EXPECT_THAT(lists.distances, testing::ElementsAre(0, 0, 0x1p-90, 0));
}

TEST(Magnitudes, HaversineResolvesTinyAngles) {
  const Matrix places(3, 2, std::vector{0x1p-600, 0.0, 0x5p-600, 0.0, 0x4p-600, 0.0});
  const NeighborIndex index(MatrixSource(places), {}, {.metric = Metric::haversine});
  EXPECT_THAT(index.search(places, 1, {.exclude_own_row = true}).distances.to_vector<double>(),
              testing::ElementsAre(0x3p-600, 0x1p-600, 0x1p-600));
}

TEST_P(MagnitudeTest, ABoxKeepsTheDigitsOfSmallNegativeValues) {
  const Matrix points(1200, 3, dtype());
  points.generate([random = Random(1)](Index, Index) mutable { return 2e-3 * random.uniform() - 1e-3; });
  const Neighbors expected = NeighborIndex(points).search(points.slice(0, 60), 3);
  const Neighbors found = NeighborIndex(MatrixSource(points), device(), {.box = {360}}).search(points.slice(0, 60), 3);
  EXPECT_EQ(found.indices.to_vector<Index>(), expected.indices.to_vector<Index>());
  EXPECT_EQ(found.distances.to_vector<double>(), expected.distances.to_vector<double>());
}

TEST_P(MagnitudeTest, ABoxFindsTheNearestImageFromAnyPeriod) {
  const Matrix points = scaled_rows(2100, 3, dtype(), 1, 2);
  const Matrix wrapped = points.create();
  wrapped.generate(
      [values = points.to_vector<double>()](Index row, Index col) { return std::fmod(values[3 * row + col] + 6, 3); });
  const auto nearest = [](const Matrix& rows, const Device& home, NeighborAlgorithm algorithm) {
    const NeighborIndex index(MatrixSource(rows), home, {.algorithm = algorithm, .box = {3}});
    return index.search(rows.slice(0, 100), 5).indices.to_vector<Index>();
  };
  EXPECT_EQ(nearest(points, device(), NeighborAlgorithm::kd_tree), nearest(wrapped, {}, NeighborAlgorithm::brute));
}

TEST_P(MagnitudeTest, RowsBesideTwinsAreNoOutliers) {
  const Matrix points(41, 1, dtype());
  points.generate([](Index row, Index) { return row == 40 ? 5000 : std::max<Index>(0, row - 9); });
  const OutlierFactors own = find_outlier_factors(NeighborIndex(MatrixSource(points), device()), 5);
  EXPECT_EQ(own.k_distances.at(0, 0), 5);
  EXPECT_LT(std::ranges::max(own.factors.slice(0, 40).to_vector<double>()), 1.5);
  EXPECT_GT(own.factors.at(40, 0), 1000);
  EXPECT_THAT(
      find_outlier_factors(NeighborIndex(MatrixSource(points.slice(0, 10)), device()), 5).factors.to_vector<double>(),
      testing::Each(1));
}

TEST_P(MagnitudeTest, ALoneValueIsTheOutlierAmongFewPlacesOrRoundedTwins) {
  const auto expect_last_row_first = [&](const std::function<double(Index)>& value) {
    const Matrix points(61, 1, dtype());
    points.generate([&](Index row, Index) { return row == 60 ? 99 : value(row); });
    const Matrix factors = find_outlier_factors(NeighborIndex(MatrixSource(points), device()), 5).factors;
    EXPECT_LT(std::ranges::max(factors.slice(0, 60).to_vector<double>()), 2);
    EXPECT_GT(factors.at(60, 0), 10);
  };
  expect_last_row_first([](Index) { return 1; });
  expect_last_row_first([](Index row) { return row % 5; });
  expect_last_row_first([&](Index row) { return row < 8 ? 1 + epsilon() * (row % 2) : 1 + 0.01 * (row - 7); });
}

}  // namespace
}  // namespace tandem
