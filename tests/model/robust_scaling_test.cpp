#include "model/preprocess/robust_scaling.h"

#include <fmt/format.h>

#include "distributed/ranks.h"
#include "model/fixtures.h"
#include "model/preprocess/squash.h"
#include "model/train/prepare.h"
#include "support/warnings.h"
#include "tandem/core/threads.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

using testing::DoubleEq;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

Scaling robustly(const Matrix& values, const std::vector<double>& weights = {}, const Cluster& cluster = {}) {
  return fit_robust_scaling(Features(values), {{}, values.cols(), CategoryForm::code}, weights, {}, cluster);
}

Matrix column_of(const std::vector<double>& values) { return {std::ssize(values), 1, values}; }

std::pair<double, double> center_and_spread(const std::vector<double>& values,
                                            const std::vector<double>& weights = {}) {
  const Scaling scaling = robustly(column_of(values), weights);
  return {scaling.offsets[0], scaling.divisors[0]};
}

double plain_squash(double x) {
  const double t = std::abs(x) - squash_knee;
  return t <= 0 ? x : (x < 0 ? -1 : 1) * (squash_knee + t / (1 + t / squash_reach));
}

TEST(RobustScaling, TakesTheMedianAndTheInterquartileRange) {
  EXPECT_EQ(center_and_spread({7, 1, 3, 2, 50}), std::pair(3.0, 5.0));
  EXPECT_EQ(center_and_spread({7, 1, 3, 2, 1e300}), std::pair(3.0, 5.0));
  EXPECT_EQ(center_and_spread({0, 1, 0, 1}), std::pair(0.5, 1.0));
  EXPECT_EQ(center_and_spread({1, 2, 4, 9}, {3, 1, 2, 2}), center_and_spread({1, 1, 1, 2, 4, 4, 9, 9}));
}

TEST(RobustScaling, ManyValuesAtTheMedianLeaveTheSpreadToTheOthers) {
  EXPECT_EQ(center_and_spread({5, 5, 5, 5, 5, 5, 5, 5, 5, 2, 7, 1e9}), std::pair(5.0, 3.0));
  EXPECT_EQ(center_and_spread({0, 0, 0, 0, 0, 0, 0, 0, 0.01, 20, 30, 40}), std::pair(0.0, 20.0));
}

TEST(RobustScaling, FindsASpreadThatItsSampleMisses) {
  std::vector<double> values(1'000'000, 4);
  values[1234] = 7;
  EXPECT_EQ(center_and_spread(values), std::pair(4.0, 3.0));
  values[4321] = 1e300;
  EXPECT_EQ(center_and_spread(values), std::pair(4.0, 3.0));
}

TEST(RobustScaling, TreatsConstantsAndRoundingAsTheStandardScalingDoes) {
  const CaughtWarnings warnings;
  const Matrix values(2, 5,
                      std::vector{0.3, 1e20, 1.7e18, 0.0, 1.7e15, 0.1 + 0.2, 1e20, 1.7e18 + 256, 0.0, 1.7e15 + 1});
  EXPECT_THAT(robustly(values).divisors, ElementsAre(1, 1e20, DoubleNear(1.7e18, 256), 1, 1));
  EXPECT_THAT(warnings.messages(Warning::Kind::data), ElementsAre(testing::HasSubstr("column 2 varies by 256")));
  EXPECT_THAT(robustly(Matrix(2, 1, std::vector{0.3F, std::nextafter(0.3F, 1.0F)})).divisors, ElementsAre(1));
  EXPECT_THAT(center_and_spread({0.3, 0.1 + 0.2, 0.3, 0.1 + 0.2, 0.3, 0.1 + 0.2, 2.3}).second, DoubleEq(2));
}

TEST(RobustScaling, IsTheSameOnAnyRanksAndThreads) {
  const Matrix values(70'000, 3, Dtype::float64);
  values.generate([random = Random(1)](Index row, Index col) mutable {
    return col == 0 ? random.uniform() : col == 1 && row % 30'001 == 5 ? static_cast<double>(row) : 2;
  });
  const Matrix weights = values.create(values.rows(), 1);
  weights.generate([random = Random(2)](Index, Index) mutable { return 0.1 + random.uniform(); });
  const Scaling expected = robustly(values, weights.to_vector<double>());
  EXPECT_THAT(expected.divisors, ElementsAre(DoubleNear(0.5, 0.01), testing::Gt(1), 1));
  const auto expect_same = [&](const Cluster& cluster) {
    const auto own = [&](const Matrix& all) { return read_all(own_rows(Table(all), cluster)); };
    const Scaling actual = robustly(own(values), own(weights).to_vector<double>(), cluster);
    EXPECT_EQ(std::tie(actual.offsets, actual.divisors), std::tie(expected.offsets, expected.divisors));
  };
  on_ranks(3, expect_same);
  set_thread_limit(1);
  expect_same({});
  set_thread_limit(0);
}

ON_EVERY_DEVICE(RobustRows);

TEST_P(RobustRows, AreScaledAndSquashedWhereTheyLie) {
  const Matrix values =
      matrix_of({{9, 4, 0}, {10, 4, 0}, {11, 4, 0}, {12, 4, 0}, {-30, 4, 0}, {1e30, 4, 0}, {13, 4, 6}});
  const Scaling scaling = robustly(values);
  EXPECT_THAT(scaling.offsets, ElementsAre(11, 4, 0));
  EXPECT_THAT(scaling.divisors, ElementsAre(4, 1, 6));
  std::vector<double> expected = values.to_vector<double>();
  for (std::size_t i = 0; i < expected.size(); ++i)
    expected[i] = plain_squash((expected[i] - scaling.offsets[i % 3]) / scaling.divisors[i % 3]);
  EXPECT_TRUE(is_close(Features(values).placed(scaling, Network("dense(1)", 3, dtype(), device()), {}), expected,
                       8 * epsilon()));
}

class RobustTraining : public FileTest {
 protected:
  static TrainOptions options() {
    return {.scale = Scale::robust, .hidden = {6}, .solver = "lbfgs", .iterations = 60, .compute = {"cpu"}};
  }

  // Two features and a smooth target.
  static Matrix smooth_rows() {
    const Matrix rows(200, 3, Dtype::float64);
    rows.generate([random = Random(1)](Index, Index) mutable { return 2 * random.uniform() - 1; });
    for (Index row = 0; row < rows.rows(); ++row) rows.set(row, 2, std::sin(2 * rows.at(row, 0)) + rows.at(row, 1));
    return rows;
  }

  static Examples examples_of(const Matrix& rows) {
    const Table all(rows);
    return {all.select_columns({0, 1}), all.select_columns({2})};
  }
};

TEST_F(RobustTraining, AWildCellHarmsNoOtherRow) {
  const Matrix clean = smooth_rows();
  for (const double wild : {1e9, -1e300}) {
    const Matrix rows = clean.clone();
    rows.set(0, 0, wild);
    const Model model = Model::from_bytes(train(examples_of(rows), options()).model.to_bytes());
    EXPECT_GT(model.evaluate(examples_of(clean.slice(1, 200))).r2, 0.99) << wild;
    EXPECT_NEAR(model.predict(examples_of(rows).features).values.at(0, 0), rows.at(0, 2), 0.5);
  }
}

TEST_F(RobustTraining, AWildTargetDoesNotDefeatHubersLoss) {
  const Matrix clean = smooth_rows();
  for (const auto& [scale, wild] : {std::pair(Scale::standard, 1e9), {Scale::robust, -1e300}}) {
    const Matrix rows = clean.clone();
    rows.set(0, 2, wild);
    TrainOptions huber = options();
    huber.scale = scale;
    huber.loss = Loss::huber;
    EXPECT_GT(train(examples_of(rows), huber).model.evaluate(examples_of(clean)).r2, 0.98) << wild;
  }
  EXPECT_THAT(fit_robust_target_scaling(Table(column_of({7, 1, 3, 2, 50})), {}, {}).divisors, ElementsAre(5 / 1.349));
}

TEST_F(RobustTraining, AnOlderCheckpointKeepsTheMeanOfItsTargets) {
  const Table column(column_of({7, 1, 3, 2, 52}));
  for (const auto& [rules, offset] : {std::pair(3, 13), {4, 3}}) {
    const DataPlan plan{.has_huber_loss = true, .rules = rules};
    PreparedData data = prepare({Features(column), column}, plan);
    fit_scalings(data.encoded, data.input, plan, data.preprocessor);
    EXPECT_THAT(data.preprocessor.target_scaling.offsets, ElementsAre(offset));
  }
}

TEST_F(RobustTraining, AWildTargetDoesNotDefeatHubersLossInBatches) {
  const Matrix rows = smooth_rows();
  rows.set(0, 2, 1e9);
  TrainOptions partial{.hidden = {6}, .loss = Loss::huber, .is_partial = true, .compute = {"cpu"}};
  const Training first = train(examples_of(rows.slice(0, 100)), partial);
  partial.hidden = {};
  partial.start = first.model;
  partial.memory = first.memory;
  const Model model = train(examples_of(rows.slice(100, 200)), partial).model;
  EXPECT_THAT(preprocessor_of(model).target_scaling.divisors, ElementsAre(DoubleNear(1, 0.5)));
}

TEST_F(RobustTraining, CategoriesAreNeverSquashedAndGapsGetTheCentre) {
  std::string text = "x,few,many,y\n,,,0\n";
  for (int i = 0; i < 120; ++i)
    text += fmt::format("{},{},k{},{}\n", i * i, i % 4 == 0 ? "a" : "b", 10 + i % 40, i % 40);
  const Table data = table(text);
  TrainOptions filling = options();
  filling.missing = Missing::fill;
  const Examples examples{data.select_columns({0, 1, 2}), data.select_columns({3})};
  const Model model = train(examples, filling).model;
  std::vector<double> centers(43, 0);
  std::ranges::copy(std::vector{(59 * 59 + 60 * 60) / 2.0, 0.25, 0.75}, centers.begin());
  EXPECT_EQ(preprocessor_of(model).encoding.fills, centers);
  EXPECT_EQ(model.scaling().offsets, centers);
  EXPECT_THAT(std::span(model.scaling().divisors).subspan(1), Each(1));
  EXPECT_GT(model.evaluate(examples).r2, 0.99);
}

TEST_F(RobustTraining, FillsAColumnThatItsSampleMisses) {
  std::vector<double> values(1'000'000, NAN);
  values[1234] = 7;
  EXPECT_THAT(robust_fills(Table(column_of(values)), {}, CategoryForm::code, {}, {}), ElementsAre(7));
}

TEST_F(RobustTraining, DerivativesIncludeTheSquash) {
  TrainOptions precise = options();
  precise.compute.dtype = Dtype::float64;
  const Model model = train(examples_of(smooth_rows()), precise).model;
  const auto row_at = [](double x) { return Table(Matrix(1, 2, std::vector{x, 0.1})); };
  for (const double x : {0.3, -2 * squash_knee, 5 * squash_knee}) {
    const double rise =
        model.predict(row_at(x + 1e-6)).values.at(0, 0) - model.predict(row_at(x - 1e-6)).values.at(0, 0);
    EXPECT_NEAR(model.derivatives(row_at(x)).at(0, 0), rise / 2e-6, 1e-7) << x;
  }
}

TEST_F(RobustTraining, GoesOnFromAModelAndIsRefusedWhereItCannotApply) {
  const Examples examples = examples_of(smooth_rows());
  const Model start = train(examples, options()).model;
  const Model next = train(examples, {.scale = Scale::robust, .start = start, .is_partial = true}).model;
  EXPECT_EQ(next.scaling().scale, Scale::robust);
  EXPECT_EQ(next.scaling().divisors, start.scaling().divisors);

  const auto is_refused = [&](TrainOptions other, std::string_view part) {
    other.scale = Scale::robust;
    return throws<OptionError>([&] { train(examples, other); }, part);
  };
  EXPECT_TRUE(is_refused({.method = Method::knn}, "for networks"));
  EXPECT_TRUE(is_refused({.shape = ImageShape{1, 2, 1}}, "for tables"));
  EXPECT_TRUE(is_refused({.is_partial = true}, "needs all the rows"));
  EXPECT_TRUE(throws<OptionError>(
      [&] { index_table(examples.features, {}, Scale::robust, {}, {}, examples.features, 1); }, "for networks"));
}

TEST_F(RobustTraining, RefusesFloat32RowsThatCannotShowAColumn) {
  const Matrix rows = smooth_rows();
  for (Index row = 0; row < rows.rows(); ++row) rows.set(row, 0, 1e9 + 20 + rows.at(row, 0));
  const Model model = train(examples_of(rows), options()).model;
  const Matrix narrow = read_all(examples_of(rows).features).to(Dtype::float32);
  EXPECT_TRUE(throws<DataError>([&] { model.predict(narrow); }, "float32 cannot show"));
}

}  // namespace
}  // namespace tandem
