#include <cmath>

#include "core/random.h"
#include "distributed/ranks.h"
#include "tandem/neighbors/estimates.h"

namespace tandem {
namespace {

// On a coarse grid, so that many distances tie and many rows are twins.
Matrix grid_points(Index rows, Index cols, std::uint64_t seed) {
  const Matrix points(rows, cols);
  points.generate(
      [random = Random(seed)](Index, Index) mutable { return static_cast<double>(random.below(9) - 4) / 4; });
  return points;
}

struct Case {
  std::string name;
  IndexOptions options;
  Index rows = 1500, cols = 3, k = 7;
  double radius = 0.5;
};

const std::vector<Case>& cases() {
  static const std::vector<Case> all = {
      {"tree", {}},
      {"brute", {.algorithm = NeighborAlgorithm::brute}},
      {"wide", {.algorithm = NeighborAlgorithm::brute}, 700, 40, 3, 4.5},
      {"buffers", {.chunks = 3}},
      {"codes", {.box = {2}, .code_columns = {1, 2}}, 1500, 3, 30, 1.25},
      {"mahalanobis", {.metric = Metric::mahalanobis}},
      {"seuclidean", {.metric = Metric::seuclidean}},
      {"correlation", {.metric = Metric::correlation}, 600, 4, 7, 0.1},
      {"weighted", {.metric = Metric::sqeuclidean, .column_weights = {2, 0.3, 1}}},
      {"cosine", {.metric = Metric::cosine}, 1500, 3, 7, 0.1},
      {"haversine", {.metric = Metric::haversine}, 600, 2, 7, 0.3},
      {"wrapped", {.metric = Metric::manhattan, .box = {2, 0, 1.5}}},
      {"only codes", {.code_columns = {0, 1, 2}, .chunks = 3}, 100, 3, 7, 1.5},
      {"more neighbours than a rank has", {}, 12, 3, 11, 1},
      {"fewer rows than ranks", {}, 2, 3, 1, 9},
  };
  return all;
}

// Every answer as numbers, for each query a row of each matrix or a list.
using Answers = std::vector<std::vector<double>>;

// Points on the grid, with whole numbers in the columns of codes.
Matrix points_for(const Case& test, Index rows, std::uint64_t seed) {
  Matrix points = grid_points(rows, test.cols, seed);
  for (const Index col : test.options.code_columns) {
    for (Index row = 0; row < rows; ++row) points.set(row, col, 12 * (points.at(row, col) + 1));
  }
  return points;
}

Answers answers_of(const NeighborIndex& index, const Matrix& given, const Case& test, const Cluster& cluster) {
  Answers answers;
  const auto add = [&](const Matrix& own) { answers.push_back(all_gather_rows(cluster, own).to_vector<double>()); };
  const auto ask = [&](const RowSource& queries, bool are_own) {
    for (const std::optional<double> radius : {std::optional<double>(), std::optional(test.radius)}) {
      const Neighbors found = index.search(queries, test.k, {.exclude_own_row = are_own, .radius = radius});
      add(found.indices);
      add(found.distances);
    }
    const std::vector<Index> counts = index.count_within(queries, test.radius, {are_own});
    add(Matrix(std::ssize(counts), 1, counts));
    const NeighborLists lists = index.within(queries, test.radius, {are_own});
    add(lists.found.indices);
    add(lists.found.distances);
  };
  const MatrixSource queries(own_rows(points_for(test, 900, 2), cluster));
  ask(queries, false);
  ask(*index.own_rows(), true);
  add(neighbor_means(index, queries, given, {test.k, Weights::distance}));
  add(neighbor_means(index, queries, given, {.weights = Weights::distance, .radius = test.radius}));
  std::ranges::replace_if(answers.back(), [](double mean) { return std::isnan(mean); }, HUGE_VAL);  // For ==.
  add(find_outlier_factors(index, test.k).factors);
  return answers;
}

Answers answers_on(const Case& test, const Device& device, const Cluster& cluster = {}) {
  const Matrix own = own_rows(points_for(test, test.rows, 1), cluster);
  return answers_of(NeighborIndex(MatrixSource(own), device, test.options, cluster), own, test, cluster);
}

TEST(Ranks, FindTheNeighboursThatOneProcessDoes) {
  for (const Case& test : cases()) {
    const Answers expected = answers_on(test, {});
    for (const int ranks : {2, 5}) {
      on_ranks(ranks, [&](const Cluster& cluster) {
        EXPECT_TRUE(answers_on(test, {}, cluster) == expected) << test.name << " on " << ranks;
      });
    }
  }
}

TEST(Ranks, MayBeMoreThanANodeHasBoxes) {
  const Case test{"many", {}, 400};
  const Answers expected = answers_on(test, {});
  on_ranks(35, [&](const Cluster& cluster) { EXPECT_TRUE(answers_on(test, {}, cluster) == expected); });
}

TEST(SeveralDevices, FindTheNeighboursThatOneDoes) {
  for (const std::string& name : device_pairs()) {
    for (const Case& test : std::span(cases()).first(6)) {
      const Answers expected = answers_on(test, {});
      EXPECT_TRUE(answers_on(test, Device(name)) == expected) << test.name << " on " << name;
      // One rank has both devices, and the other only the second, which must then do its part.
      on_ranks(2, [&](const Cluster& cluster) {
        const Device device = cluster.is_first() ? Device(name) : Device(name).members()[1];
        EXPECT_TRUE(answers_on(test, device, cluster) == expected) << test.name << " on ranks of " << name;
      });
    }
  }
}

TEST(SeveralDevices, AndRanksFilterWideRowsAsOneProcessWalksThem) {
  const Matrix points = grid_points(7000, 32, 1);
  const Matrix queries = grid_points(150, 32, 2);
  for (const Metric metric : {Metric::euclidean, Metric::cosine}) {
    const Neighbors expected = NeighborIndex(points, {NeighborAlgorithm::kd_tree, metric}).search(queries, 15);
    const auto expect_same = [&](const Device& device, const Cluster& cluster) {
      const NeighborIndex index(MatrixSource(own_rows(points, cluster)), device, {NeighborAlgorithm::brute, metric},
                                cluster);
      const Neighbors found = index.search(own_rows(queries, cluster), 15);
      EXPECT_EQ(all_gather_rows(cluster, found.indices).to_vector<Index>(), expected.indices.to_vector<Index>());
      EXPECT_EQ(all_gather_rows(cluster, found.distances).to_vector<double>(), expected.distances.to_vector<double>());
    };
    on_ranks(3, [&](const Cluster& cluster) { expect_same({}, cluster); });
    for (const std::string& name : device_pairs()) {
      expect_same(Device(name), {});
      on_ranks(2, [&](const Cluster& cluster) { expect_same(Device(name).members()[cluster.rank()], cluster); });
    }
  }
}

TEST(SeveralDevices, StreamInOrderOnTheCallersThreadAndCanBeCancelled) {
  struct Sink final : RowSink {
    void write(Index first_row, std::span<const Matrix> parts) override {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      EXPECT_EQ(first_row, std::exchange(rows, rows + parts[0].rows()));
      ++calls;
    }
    std::thread::id caller = std::this_thread::get_id();
    Index rows = 0, calls = 0;
  };
  const MatrixSource points(grid_points(5000, 3, 1));
  for (const std::string& name : device_pairs()) {
    const NeighborIndex index(NeighborIndex(MatrixSource(points), Device()).arrays(), Device(name));
    EXPECT_EQ(to_string(index.device()), name);
    Sink sink;
    index.search(points, 3, sink);
    EXPECT_EQ(sink.rows, 5000);
    EXPECT_GT(sink.calls, 2);
    Sink nothing;
    index.search(MatrixSource(Matrix(0, 3)), 3, nothing);
    EXPECT_EQ(nothing.calls, 1);
    EXPECT_THROW(index.search(points, 3, {.progress = [](const Progress&) { return false; }}), Interrupted);
  }
}

TEST(Ranks, EachHoldAboutTheirShareEvenOfTwins) {
  for (const Matrix& points : {grid_points(80'000, 6, 1), Matrix(80'000, 6, std::vector<float>(480'000, 1))}) {
    const auto whole = static_cast<double>(NeighborIndex(points).plan(1).index_bytes);
    on_ranks(8, [&](const Cluster& cluster) {
      const NeighborIndex index(MatrixSource(own_rows(points, cluster)), {}, {}, cluster);
      EXPECT_EQ(index.rows(), 80'000);
      EXPECT_NEAR(static_cast<double>(index.plan(1).index_bytes) / whole, 0.125, 0.02);
      EXPECT_TRUE(throws<OptionError>([&] { index.arrays(); }, "split among ranks"));
    });
  }
}

TEST(Ranks, AllHearOfOnesBadPointOrQuery) {
  on_ranks(3, [](const Cluster& cluster) {
    const Matrix good = grid_points(50, 2, cluster.rank());
    const Matrix bad = good.clone();
    if (cluster.rank() == 1) bad.set(4, 1, std::nan(""));
    EXPECT_TRUE(
        throws<DataError>([&] { NeighborIndex(MatrixSource(bad), {}, {}, cluster); }, "rank 1: row 4, column 1"));
    const NeighborIndex index(MatrixSource(good), {}, {}, cluster);
    EXPECT_TRUE(throws<DataError>([&] { index.search(bad, 2); }, "rank 1: row 4, column 1 of the queries"));
    EXPECT_EQ(index.search(good, 2).indices.rows(), 50);
    const MatrixSource uneven(grid_points(5, 2 + cluster.rank() / 2, 0));
    EXPECT_TRUE(
        throws<ShapeError>([&] { NeighborIndex(uneven, {}, {}, cluster); }, "rank 2: the reference points have 3"));
  });
}

TEST(Ranks, AllHearOfOnesBadLabelsOrOutlierFactors) {
  on_ranks(3, [](const Cluster& cluster) {
    const MatrixSource points(grid_points(50, 2, cluster.rank()));
    const NeighborIndex index(points, {}, {}, cluster);
    const Index cols = cluster.rank() == 1 ? 2 : 1;
    const Matrix labels(50, cols, std::vector<double>(50 * cols));
    EXPECT_TRUE(throws<ShapeError>([&] { neighbor_votes(index, points, labels, 2, {}); }, "rank 1: the labels"));
    OutlierFactors own = find_outlier_factors(index, 2);
    if (cluster.rank() == 1) own.densities = own.densities.slice(0, 10);
    EXPECT_TRUE(throws<ShapeError>([&] { outlier_factors_of(index, points, 2, own); }, "rank 1: the outlier factors"));
  });
}

}  // namespace
}  // namespace tandem
