#include <algorithm>
#include <cfloat>

#include "distributed/ranks.h"
#include "model/class_metrics.h"
#include "model/fixtures.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

// Two features on a grid, so that probabilities tie, and a noisy label that follows the first.
Examples graded_rows(Index rows, Index labels, std::uint64_t seed) {
  Random random(seed);
  const Matrix features(rows, 2, Dtype::float64);
  features.generate([&](Index, Index) { return std::floor(12 * random.uniform()); });
  const Matrix grades(rows, 1, Dtype::float64);
  grades.generate([&](Index row, Index) {
    return std::floor(static_cast<double>(labels) * (features.at(row, 0) + 6 * random.uniform()) / 17);
  });
  return {Table(features), Table(grades)};
}

// The mean AUC, from every pair of rows.
double auc_by_pairs(const std::vector<Index>& truth, const Matrix& probabilities) {
  const std::vector<double> all = probabilities.to_vector<double>();
  const Index labels = probabilities.cols();
  double sum = 0;
  double areas = 0;
  for (Index label = labels == 2 ? 1 : 0; label < labels; ++label) {
    double won = 0;
    double pairs = 0;
    for (std::size_t i = 0; i < truth.size(); ++i) {
      for (std::size_t j = 0; j < truth.size() && truth[i] == label; ++j) {
        if (truth[j] == label) continue;
        const double gap = all[i * labels + label] - all[j * labels + label];
        won += gap > 0 ? 1 : gap == 0 ? 0.5 : 0;
        ++pairs;
      }
    }
    sum += pairs > 0 ? won / pairs : 0;
    areas += pairs > 0 ? 1 : 0;
  }
  return sum / areas;
}

void expect_score_of_predictions(const Model& model, const Examples& examples) {
  const Score score = model.evaluate(examples);
  const auto [answers, probabilities] = model.predict(examples.features, {.probabilities = true});
  const std::vector<Index> truth = model.label_positions(examples.targets);
  const auto rows = static_cast<double>(truth.size());
  double loss = 0;
  std::map<Index, std::pair<Index, double>> rows_and_hits;
  for (Index row = 0; const Index label : truth) {
    loss -= std::log(std::max(label < 0 ? 0 : probabilities.at(row, label), DBL_EPSILON)) / rows;
    ++rows_and_hits[label].first;
    rows_and_hits[label].second += answers.values<Index>()[row++] == label ? 1 : 0;
  }
  rows_and_hits.erase(-1);
  EXPECT_NEAR(score.log_loss.value_or(0), loss, 1e-12);
  EXPECT_NEAR(score.auc.value_or(0), auc_by_pairs(truth, probabilities), 1e-14);
  EXPECT_EQ(score.unknown_labels, std::ranges::count(truth, -1));
  EXPECT_EQ(score.rows_without_neighbors, std::ranges::count(answers.values<Index>(), -1));
  ASSERT_EQ(score.recalls.size(), rows_and_hits.size());
  double right = 0;
  for (std::size_t i = 0; const auto& [label, counts] : rows_and_hits) {
    const Recall& recall = score.recalls[i++];
    EXPECT_EQ(std::tuple(recall.label, recall.rows, recall.recall),
              std::tuple(model.labels()[label], counts.first, counts.second / static_cast<double>(counts.first)));
    right += counts.second;
  }
  EXPECT_EQ(score.accuracy, right / rows);
  EXPECT_EQ(merit_of(state_of(model), examples), right / rows);
}

TrainOptions small_network() {
  return {
      .task = Task::classify, .hidden = {4}, .solver = "lbfgs", .iterations = 60, .compute = {"cpu", Dtype::float64}};
}

TrainOptions voter() { return {.method = Method::knn, .task = Task::classify, .compute = {"cpu"}}; }

auto figures_of(const Score& score) {
  std::vector<double> recalls;
  recalls.reserve(score.recalls.size());
  for (const Recall& recall : score.recalls) recalls.push_back(recall.recall);
  return std::tuple(score.rows, score.accuracy, score.log_loss, score.auc, score.unknown_labels, recalls);
}

TEST(Scores, FollowFromThePredictedProbabilities) {
  std::vector<TrainOptions> kinds = {small_network(), small_network(), voter(), voter(), voter(), voter()};
  kinds[1].loss = Loss::squared;
  kinds[3].weights = Weights::distance;
  kinds[4].radius = 0.5;
  kinds[5].radius = 1;
  kinds[5].k = 3;
  for (const Index labels : {2, 7}) {
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
      SCOPED_TRACE(testing::Message() << labels << " labels, kind " << kind);
      const Model model = train(graded_rows(150, labels, 1), kinds[kind]).model;
      // The rows have all the labels, then further ones, and then only some.
      for (const Index present : {labels, labels + 2, std::max<Index>(2, labels - 3)})
        expect_score_of_predictions(model, graded_rows(200, present, 2));
    }
  }
}

TEST(Scores, HaveNoAucForRowsOfOneLabel) {
  const Score score = train(graded_rows(50, 3, 1), voter()).model.evaluate(graded_rows(20, 1, 2));
  EXPECT_FALSE(score.auc);
  EXPECT_TRUE(score.log_loss);
  ASSERT_EQ(score.recalls.size(), 1);
  EXPECT_EQ(score.recalls[0].rows, 20);
}

TEST(Scores, AreTheSameOnAnyNumberOfRanks) {
  const Examples all = graded_rows(300, 6, 2);
  for (const TrainOptions& options : {small_network(), voter()}) {
    const Model model = train(graded_rows(150, 5, 1), options).model;
    const Score expected = model.evaluate(all);
    for (const int ranks : {2, 5}) {
      on_ranks(ranks, [&](const Cluster& cluster) {
        const Examples own{own_rows(all.features, cluster), own_rows(all.targets, cluster)};
        EXPECT_EQ(figures_of(model.evaluate(own, {}, cluster)), figures_of(expected));
      });
    }
  }
}

TEST(Scores, VisitTheRowsAgainRatherThanKeepTooManyProbabilities) {
  const Model model = train(graded_rows(150, 12, 1), small_network()).model;
  const ClassifiedRows rows = classified_rows(state_of(model), graded_rows(300, 12, 2), {});
  ClassifiedRows counted = rows;
  Index visits = 0;
  counted.for_each = [&](const ClassifiedRowVisitor& visit) {
    ++visits;
    rows.for_each(visit);
  };
  const Score expected = score_classes(counted);
  EXPECT_EQ(std::exchange(visits, 0), 1);
  EXPECT_EQ(figures_of(score_classes(counted, {}, 100)), figures_of(expected));
  EXPECT_EQ(visits, 2);
}

TEST(Scores, HaveAnExactAucForManyRows) {
  // Each probability is that of one row of each label, and a further tenth of the rows are right beyond doubt.
  constexpr Index pairs = 72'000;
  const HeldOutRows rows{Matrix(2 * pairs + 16'000, 2, Dtype::float64), Matrix(2 * pairs + 16'000, 2, Dtype::float64)};
  rows.truth.generate([](Index row, Index col) { return row % 2 == col ? 1.0 : 0.0; });
  rows.predicted.generate([&](Index row, Index col) {
    const double second = static_cast<double>(row < 2 * pairs ? 1 + row / 2 * 7 % pairs : row % 2 * (pairs + 1));
    return std::abs((col == 0 ? 1 : 0) - second / (pairs + 1));
  });
  const Model model = train(graded_rows(50, 2, 1), voter()).model;
  EXPECT_DOUBLE_EQ(score_of(rows, model).auc.value_or(0), 1 - 0.9 * 0.9 / 2);
}

TEST(Scores, OfNeighboursNeedOnlyTheNeighboursLabels) {
  const Matrix features(40'000, 1, Dtype::float64);
  const Matrix labels = features.create();
  features.generate([](Index row, Index) { return static_cast<double>(6 * row - 5 * (row % 2)); });
  labels.generate([](Index row, Index) { return std::floor(static_cast<double>(row) / 2); });
  const Examples pairs{Table(features), Table(labels)};
  TrainOptions options = voter();
  options.k = 2;
  const Model model = train(pairs, options).model;
  std::size_t listed = 0;
  classified_rows(state_of(model), pairs, {}).for_each([&](const ClassifiedRow& row) { listed += row.labels.size(); });
  EXPECT_EQ(listed, 40'000);
  const Score score = model.evaluate(pairs);
  EXPECT_EQ(std::tuple(score.accuracy, score.auc, score.recalls.size()), std::tuple(1, 1, 20'000));
}

TEST(Scores, OfHeldOutRowsAreThoseOfTheirPredictions) {
  const Examples examples = graded_rows(200, 4, 2);
  const Model classifier = train(graded_rows(150, 4, 1), small_network()).model;
  const std::vector<Index> labels = classifier.label_positions(examples.targets);
  const HeldOutRows classified{Matrix(200, 4, Dtype::float64),
                               classifier.predict(examples.features, {.probabilities = true}).probabilities};
  classified.truth.generate([&](Index row, Index col) { return labels[row] == col ? 1.0 : 0.0; });
  EXPECT_EQ(figures_of(score_of(classified, classifier)), figures_of(classifier.evaluate(examples)));

  TrainOptions options = voter();
  options.task = Task::regress;
  const Model regressor = train(examples, options).model;
  const Score score = score_of(
      {Matrix(4, 1, std::vector{1.0, 2.0, 3.0, 6.0}), Matrix(4, 1, std::vector{2.0, 3.0, 2.0, 5.0})}, regressor);
  EXPECT_EQ(std::tuple(score.rows, score.rmse, score.r2), std::tuple(4, 1, 1 - 4.0 / 14));
  EXPECT_TRUE(throws<ShapeError>([&] { score_of(classified, regressor); }, "200 x 4"));
}

TEST(Scores, OfManyLabelsCountWholeRowsAndSumTheLosses) {
  const Matrix truth(4, 2, std::vector{1.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0});
  const Model model = train({graded_rows(4, 2, 1).features, Table(truth, {"red", "round"})}, small_network()).model;
  const Score score = score_of({truth, Matrix(4, 2, std::vector{0.9, 0.8, 0.1, 0.4, 0.7, 0.6, 0.2, 0.4})}, model);
  EXPECT_EQ(score.accuracy, 0.5);
  EXPECT_NEAR(score.log_loss.value_or(0), -std::log(0.9 * 0.8 * 0.9 * 0.6 * 0.7 * 0.4 * 0.8 * 0.4) / 4, 1e-14);
  EXPECT_EQ(score.auc, (1 + 2.5 / 4) / 2);
  ASSERT_EQ(score.recalls.size(), 2);
  EXPECT_EQ(std::tuple(score.recalls[1].label, score.recalls[1].rows, score.recalls[1].recall),
            std::tuple("round", 2, 0.5));
}

}  // namespace
}  // namespace tandem
