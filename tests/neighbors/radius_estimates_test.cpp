// Estimates within a radius and with a weight function, against a plain loop over all rows.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.h"
#include "support/testing.h"
#include "tandem/neighbors/estimates.h"

namespace tandem {
namespace {

ON_EVERY_DEVICE(RadiusEstimatesTest);

constexpr Index lattice_classes = 4;

// Whole numbers, so that Manhattan distances are exact, and many tie or are 0.
Matrix lattice_rows(Index rows, Index cols, Index side, std::uint64_t seed) {
  const Matrix values(rows, cols, Dtype::float64);
  values.generate(
      [side, random = Random(seed)](Index, Index) mutable { return static_cast<double>(random.below(side)); });
  return values;
}

WeightFunction for_each_distance(double (*weight)(double)) {
  return [weight](const Matrix& distances) {
    const Matrix weights = distances.create();
    std::ranges::transform(distances.values<double>(), weights.values<double>().begin(), weight);
    return weights;
  };
}

// The weight of every row for one query.
std::vector<double> plain_weights(const Matrix& points, const Matrix& queries, Index query,
                                  const EstimateOptions& options) {
  std::vector<std::pair<double, Index>> near;
  for (Index row = 0; row < points.rows(); ++row) {
    const double distance =
        std::abs(points.at(row, 0) - queries.at(query, 0)) + std::abs(points.at(row, 1) - queries.at(query, 1));
    if (distance <= options.radius.value_or(HUGE_VAL) && !(options.exclude_own_row && row == query))
      near.emplace_back(distance, row);
  }
  std::ranges::sort(near);
  near.resize(std::min(std::ssize(near), options.k.value_or(options.radius ? points.rows() : 5)));
  std::vector<double> weights(points.rows());
  for (const auto& [distance, row] : near) {
    weights[row] = options.weights == Weights::distance ? 1 / distance : 1;
    if (options.weight_function) weights[row] = options.weight_function(Matrix(1, 1, std::vector{distance})).at(0, 0);
  }
  if (std::ranges::count(weights, HUGE_VAL) > 0) {
    for (double& weight : weights) weight = weight == HUGE_VAL ? 1 : 0;
  }
  return weights;
}

TEST_P(RadiusEstimatesTest, AreThoseOfAPlainLoop) {
  const Matrix points = lattice_rows(400, 2, 24, 1);
  const Matrix others = lattice_rows(60, 2, 32, 2);
  const Matrix targets = lattice_rows(400, 2, 100, 3);
  const Matrix labels = lattice_rows(400, 1, lattice_classes, 4);
  const std::vector<EstimateOptions> settings = {
      {.radius = 3},
      {.radius = 0},
      {.weights = Weights::distance, .radius = 3},
      {.exclude_own_row = true, .radius = 1},
      {.k = 4, .radius = 2},
      {.k = 1'000'000'000, .radius = 2},
      {.weight_function = for_each_distance([](double distance) { return std::max(0.0, 4 - distance); })},
      {.radius = 3, .weight_function = for_each_distance([](double distance) { return 1 / (distance * distance); })}};
  for (const IndexOptions& building :
       {IndexOptions{.metric = Metric::manhattan}, {.metric = Metric::manhattan, .chunks = 3, .buffer_queries = 25}}) {
    const NeighborIndex index(MatrixSource(points.to(dtype())), device(), building);
    for (const EstimateOptions& options : settings) {
      SCOPED_TRACE(&options - settings.data());
      const Matrix queries = options.exclude_own_row ? points.slice(0, 60) : others;
      const MatrixSource source(queries.to(dtype()));
      const Matrix means = neighbor_means(index, source, targets, options);
      const Matrix votes = neighbor_votes(index, source, labels, lattice_classes, options);
      const Matrix winners = neighbor_classes(index, source, labels.to(Dtype::int64), lattice_classes, options);
      Index unanswered = 0;
      for (Index query = 0; query < queries.rows(); ++query) {
        const std::vector<double> weights = plain_weights(points, queries, query, options);
        const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
        std::vector<double> mean(2);
        std::vector<double> shares(lattice_classes);
        for (Index row = 0; row < points.rows() && total > 0; ++row) {
          for (const Index col : {0, 1}) mean[col] += weights[row] * targets.at(row, col) / total;
          shares[static_cast<Index>(labels.at(row, 0))] += weights[row] / total;
        }
        EXPECT_TRUE(is_close(votes.row(query), shares, 1e-14));
        const std::span<double> found = votes.row(query).values<double>();
        EXPECT_EQ(winners.at<Index>(query, 0), total > 0 ? std::ranges::max_element(found) - found.begin() : -1);
        EXPECT_TRUE(total > 0 ? static_cast<bool>(is_close(means.row(query), mean, 1e-14))
                              : std::isnan(means.at(query, 1)));
        unanswered += total == 0 ? 1 : 0;
      }
      EXPECT_GT(unanswered, 0);
      EXPECT_LT(unanswered, queries.rows());
    }
  }
}

TEST(RadiusEstimates, RefuseBadWeightsLabelsAndRadii) {
  const Matrix points = lattice_rows(50, 2, 9, 1);
  const NeighborIndex index(points);
  const auto refuses = [&](const EstimateOptions& options, std::string_view message) {
    return throws<Error>([&] { neighbor_means(index, MatrixSource(points), points, options); }, message);
  };
  const WeightFunction negative = for_each_distance([](double) { return -1.0; });
  EXPECT_TRUE(refuses({.weight_function = negative}, "gave -1 for the distance 0"));
  EXPECT_TRUE(refuses({.weight_function = for_each_distance([](double) -> double { return NAN; })}, "gave nan"));
  EXPECT_TRUE(refuses({.weight_function = [](const Matrix& all) { return all.row(0); }}, "1 x 5 weights for 50 x 5"));
  EXPECT_TRUE(refuses({.weights = Weights::distance, .weight_function = negative}, "either"));
  EXPECT_TRUE(refuses({.radius = -1}, "0 or more"));
  EXPECT_TRUE(refuses({.k = 0, .radius = 1}, "at least 1"));
  EXPECT_TRUE(refuses({.progress = [](const Progress&) { return false; }, .radius = 1}, "cancelled"));
  const Matrix labels = lattice_rows(50, 1, 3, 2);
  EXPECT_TRUE(
      throws<DataError>([&] { neighbor_votes(index, MatrixSource(points), labels, 2, {.radius = 1}); }, "the label 2"));
}

}  // namespace
}  // namespace tandem
