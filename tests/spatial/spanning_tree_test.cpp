// The spanning tree against Prim's algorithm on all distances.

#include "tandem/spatial/spanning_tree.h"

#include "distributed/ranks.h"
#include "spatial/clumps.h"

namespace tandem {
namespace {

using EdgeList = std::vector<std::tuple<double, Index, Index>>;

EdgeList edges_of(const SpanningTree& tree) {
  const std::vector<Index> rows = tree.edges.to_vector<Index>();
  EdgeList edges;
  for (const double weight : tree.weights.to_vector<double>())
    edges.emplace_back(weight, rows[2 * edges.size()], rows[2 * edges.size() + 1]);
  return edges;
}

std::vector<double> plain_core_distances(const std::vector<Ranking>& rankings, Index min_samples) {
  std::vector<double> distances;
  distances.reserve(rankings.size());
  for (const Ranking& ranking : rankings) distances.push_back(min_samples == 1 ? 0 : ranking[min_samples - 1].distance);
  return distances;
}

// The tree is chosen by keys, and then sorted by distances.
EdgeList prims_tree(const std::vector<Ranking>& rankings, Index min_samples, double alpha = 1) {
  const Index rows = std::ssize(rankings);
  const auto core = [&](Index row) { return min_samples == 1 ? Hit{} : rankings[row][min_samples - 1]; };
  using Edge = std::tuple<double, Index, Index, double>;
  std::vector<Edge> best(rows, {HUGE_VAL, 0, 0, 0});
  std::vector<bool> is_in(rows);
  EdgeList edges;
  for (Index last = 0; std::ssize(edges) < rows - 1;) {
    is_in[last] = true;
    for (const Hit& hit : rankings[last]) {
      const Hit reach =
          std::ranges::max({Hit{hit.key / alpha, hit.distance / alpha}, core(last), core(hit.row)}, {}, &Hit::key);
      best[hit.row] =
          std::min(best[hit.row], {reach.key, std::min(last, hit.row), std::max(last, hit.row), reach.distance});
    }
    for (Index row = 0; row < rows; ++row) last = !is_in[row] && (is_in[last] || best[row] < best[last]) ? row : last;
    edges.emplace_back(std::get<3>(best[last]), std::get<1>(best[last]), std::get<2>(best[last]));
  }
  std::ranges::sort(edges);
  return edges;
}

std::vector<double> weights_of(const EdgeList& edges) {
  std::vector<double> weights;
  for (const auto& edge : edges) weights.push_back(std::get<0>(edge));
  return weights;
}

ON_EVERY_DEVICE(SpanningTreeTest);

TEST_P(SpanningTreeTest, EdgesAndTiesAreThoseOfTheReference) {
  for (int round = 0; round < 12; ++round) {
    if (is_too_slow_to_compile(device(), round)) continue;
    Random random(round);
    const Matrix points = clumps(round == 9   ? 21
                                 : round == 5 ? 2
                                              : 1000 + 37 * round,
                                 3, dtype(), random, round % 3 == 0);
    IndexOptions options = plain_metric(round);
    const std::vector<Ranking> rankings = rank_own_rows(points, options);
    if (round % 5 == 1) options.algorithm = NeighborAlgorithm::brute;
    const NeighborIndex index(MatrixSource(points), device(), options);
    for (const Index min_samples : {Index{1}, std::min(points.rows(), 2 + random.below(20))}) {
      SCOPED_TRACE(testing::Message() << "round " << round << ", min_samples " << min_samples);
      const SpanningTree tree = minimum_spanning_tree(index, {.min_samples = min_samples, .result_device = device()});
      EXPECT_EQ(tree.edges.device(), device());
      EXPECT_EQ(edges_of(tree), prims_tree(rankings, min_samples));
      EXPECT_EQ(tree.core_distances.to_vector<double>(), plain_core_distances(rankings, min_samples));
    }
  }
}

// It is small enough for a simulated device.
TEST_P(SpanningTreeTest, ASmallTreeHasTheEdgesOfTheReference) {
  Random random(4);
  const Matrix points = clumps(100, 3, dtype(), random);
  EXPECT_EQ(edges_of(minimum_spanning_tree(NeighborIndex(points.to(device())), {3})),
            prims_tree(rank_own_rows(points, {}), 3));
}

TEST_P(SpanningTreeTest, EmbeddedMetricsHaveTheWeightsOfTheReference) {
  for (const auto& [points, metric] : embedded_metrics(dtype(), device())) {
    SCOPED_TRACE(testing::Message() << to_string(metric.metric) << " in " << points.cols() << " columns");
    const SpanningTree tree = minimum_spanning_tree(NeighborIndex(MatrixSource(points), device(), metric), {4});
    EXPECT_EQ(tree.weights.to_vector<double>(), weights_of(prims_tree(rank_by_brute_force(points, metric), 4)));
  }
}

TEST_P(SpanningTreeTest, RotatedAndFilteredTreesAgreeWithPlainOnesOnTheCpu) {
  if (!device().is_cpu() && !device().info().is_gpu) GTEST_SKIP() << "it would take minutes";
  Random random(1);
  const Matrix correlated = correlated_rows(17'000, 7, 0).to(dtype());
  EXPECT_EQ(edges_of(minimum_spanning_tree(NeighborIndex(correlated.to(device())), {5})),
            edges_of(minimum_spanning_tree(NeighborIndex(correlated, {.box = {1e6}}), {5})));
  const Matrix wide = clumps(3000, 40, dtype(), random);
  EXPECT_EQ(
      edges_of(minimum_spanning_tree(NeighborIndex(wide.to(device()), {.algorithm = NeighborAlgorithm::brute}), {5})),
      edges_of(minimum_spanning_tree(NeighborIndex(wide, {.algorithm = NeighborAlgorithm::kd_tree}), {5})));
}

TEST_P(SpanningTreeTest, AlphaDividesDistancesButNotCoreDistances) {
  Random random(2);
  const Matrix points = clumps(500, 3, dtype(), random);
  const IndexOptions metric{.metric = Metric::sqeuclidean};
  const NeighborIndex index(MatrixSource(points), device(), metric);
  const std::vector<Ranking> rankings = rank_by_brute_force(points, metric);
  for (const double alpha : {0.5, 4.0}) {
    const SpanningTree tree = minimum_spanning_tree(index, {6, alpha});
    EXPECT_EQ(edges_of(tree), prims_tree(rankings, 6, alpha));
    EXPECT_EQ(tree.core_distances.to_vector<double>(), plain_core_distances(rankings, 6));
  }
}

// Two stacks of twins: every edge ties, and each stack hangs from its lowest row.
TEST_P(SpanningTreeTest, TwinsAreSpannedWithoutMeetingEveryPair) {
  const Index rows = device().is_cpu() || device().info().is_gpu ? 1'000'000 : 6000;
  const Matrix points(rows, 3, dtype());
  points.generate([](Index row, Index col) { return col == 0 ? static_cast<double>(row % 2) : 0; });
  EdgeList expected;
  for (const Index first : {0, 1}) {
    for (Index row = first + 2; row < rows; row += 2) expected.emplace_back(0, first, row);
  }
  expected.emplace_back(1, 0, 1);
  EXPECT_TRUE(edges_of(minimum_spanning_tree(NeighborIndex(points.to(device())), {5})) == expected);
}

TEST_P(SpanningTreeTest, OneRowHasNoEdges) {
  const SpanningTree tree = minimum_spanning_tree(NeighborIndex(matrix_of({{1, 2, 3}})));
  EXPECT_EQ(tree.edges.rows(), 0);
  EXPECT_THAT(tree.core_distances.to_vector<double>(), testing::ElementsAre(0));
}

TEST(SpanningTree, WhatItCannotDoIsNamed) {
  Random random(3);
  const Matrix points = clumps(400, 3, Dtype::float32, random);
  const NeighborIndex index(points);
  EXPECT_TRUE(throws<ShapeError>([&] { minimum_spanning_tree(index, {401}); }, "only 400 rows"));
  EXPECT_TRUE(throws<OptionError>([&] { minimum_spanning_tree(index, {0}); }, "min_samples"));
  EXPECT_TRUE(throws<OptionError>([&] { minimum_spanning_tree(index, {2, 0}); }, "alpha"));
  EXPECT_TRUE(throws<OptionError>([&] { minimum_spanning_tree(index, {1, 1e-60}); }, "overflow"));
  EXPECT_TRUE(throws<OptionError>(
      [&] { minimum_spanning_tree(NeighborIndex(points, {.metric = Metric::cosine}), {400, 100}); }, "lower alpha"));
  EXPECT_TRUE(throws<OptionError>([&] { minimum_spanning_tree(NeighborIndex(points, {.chunks = 2})); }, "one device"));
  EXPECT_TRUE(throws<Interrupted>(
      [&] { minimum_spanning_tree(index, {.progress = [](const Progress&) { return false; }}); }, "cancelled"));
  on_ranks(2, [&](const Cluster& cluster) {
    const NeighborIndex shared(MatrixSource(own_rows(points, cluster)), Device(), {}, cluster);
    EXPECT_TRUE(throws<OptionError>([&] { minimum_spanning_tree(shared); }, "not on 2 ranks"));
  });
}

TEST(SpanningTree, NoEdgeIsShortOnlyByUnderflow) {
  const auto weights = [](const std::vector<float>& values) {
    return minimum_spanning_tree(NeighborIndex(Matrix(3, 1, values))).weights.to_vector<float>();
  };
  EXPECT_THAT(weights({0, 0x1p-100F, 0x1p-98F}), testing::ElementsAre(0x1p-100F, 0x3p-100F));
  EXPECT_TRUE(throws<DataError>([&] { weights({0, 0x1p-100F, 0x1p60F}); }, "differ by too little"));
}

}  // namespace
}  // namespace tandem
