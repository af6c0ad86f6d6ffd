#include "tandem/report/compare.h"

#include <cmath>

#include "core/random.h"
#include "support/testing.h"

namespace tandem {
namespace {

Examples smooth_examples() {
  const Matrix inputs(300, 2, Dtype::float64);
  inputs.generate([random = Random(0)](Index, Index) mutable { return random.uniform(); });
  const Matrix targets = inputs.create(300, 1);
  targets.generate([&](Index row, Index) { return std::sin(3 * inputs.at(row, 0)) * inputs.at(row, 1); });
  return {Table(inputs), Table(targets)};
}

// The runs are long enough to reach the point where float32 can do no better.
TEST(Compare, RoundingAloneIsNoDisagreementForAnySolver) {
  for (const char* solver :
       {"rprop", "rprop-", "quickprop", "manhattan", "backprop", "sgd", "adam", "lbfgs", "newton", "lm"}) {
    const TrainingComparison result =
        compare_training(smooth_examples(), {.hidden = {5}, .solver = solver, .iterations = 150}, {{"cpu"}, 150});
    EXPECT_FALSE(result.disagreement) << solver;
    ASSERT_EQ(result.iterations.size(), 150) << solver;
    EXPECT_GT(result.iterations.back().weight_drift, 0) << solver;
    EXPECT_LT(result.iterations.back().first.loss, result.iterations.front().first.loss) << solver;
  }
}

TEST(Compare, NorAreSaturatedUnitsOrADivergingRun) {
  const Examples smooth = smooth_examples();
  const Matrix inputs = read_all(smooth.features).clone();
  for (double& value : inputs.values<double>()) value = 20 + 100 * value;
  const Examples large{Table(inputs), smooth.targets};
  for (const Activation activation : {Activation::tanh, Activation::sigmoid}) {
    const TrainOptions options{.scale = Scale::none, .hidden = {6}, .activation = activation, .solver = "rprop"};
    EXPECT_FALSE(compare_training(large, options, {{"cpu"}, 30}).disagreement);
  }
  const TrainingComparison diverged =
      compare_training(smooth, {.hidden = {6}, .solver = "sgd", .learning_rate = 1000}, {{"cpu"}, 100});
  EXPECT_FALSE(diverged.disagreement);
  EXPECT_LT(diverged.iterations.size(), 100);
}

TEST(Compare, ASideTakesTheStepsThatTrainingDoes) {
  for (const char* solver : {"rprop", "lbfgs", "newton", "lm"}) {
    const TrainOptions options{.hidden = {5}, .solver = solver, .iterations = 6, .compute = {"cpu", Dtype::float64}};
    const TrainingComparison result = compare_training(smooth_examples(), options, {options.compute, 6});
    const std::vector<Iteration> history = train(smooth_examples(), options).summary.history;
    for (std::size_t i = 0; i < history.size(); ++i) {
      EXPECT_NEAR(result.iterations.at(i).first.loss, history[i].loss, 1e-14) << solver;
      EXPECT_EQ(result.iterations[i].worst.difference, 0) << solver;
    }
  }
}

TEST(Compare, NeighboursMustBeIdentical) {
  const auto found = [](const std::vector<Index>& rows, const std::vector<double>& distances) {
    return Neighbors{Matrix(2, 2, rows), Matrix(2, 2, distances)};
  };
  const Neighbors right = found({0, 1, 2, 3}, {1, 2, 3, 4});
  EXPECT_FALSE(compare_neighbors(right, right).disagreement);
  const NeighborComparison swapped = compare_neighbors(right, found({0, 1, 3, 2}, {1, 2, 3, 4}));
  const NeighborComparison::Place place = swapped.disagreement.value_or(NeighborComparison::Place());
  EXPECT_EQ(std::tuple(swapped.differing_queries, place.query, place.rank, place.first_row, place.second_row),
            std::tuple(1, 1, 0, 2, 3));
  EXPECT_EQ(compare_neighbors(right, found({0, 1, 2, 3}, {1, std::nextafter(2.0, 3.0), 3, 4})).differing_queries, 1);
  EXPECT_EQ(compare_neighbors(NeighborLists{{0, 2, 4}, right}, NeighborLists{{0, 1, 4}, right}).differing_queries, 2);
}

}  // namespace
}  // namespace tandem
