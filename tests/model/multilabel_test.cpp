#include <fmt/format.h>

#include "model/fixtures.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

// The targets say whether each of two features is positive, and whether both are.
Examples signs(Index rows) {
  const Matrix features(rows, 2, Dtype::float64);
  features.generate([random = Random(1)](Index, Index) mutable {
    const double value = 2 * random.uniform() - 1;
    return value + std::copysign(0.2, value);
  });
  const Matrix targets(rows, 3, Dtype::float64);
  targets.generate([&](Index row, Index col) {
    return (col == 1 || features.at(row, 0) > 0) && (col == 0 || features.at(row, 1) > 0) ? 1 : 0;
  });
  return {Table(features), Table(targets)};
}

TrainOptions multilabel_options() {
  return {.task = Task::classify, .hidden = {6}, .l2 = 1e-3, .solver = "lbfgs", .iterations = 40, .compute = {"cpu"}};
}

ON_EVERY_DEVICE(Multilabel);

TEST_P(Multilabel, PredictsEachTargetFromTablesAndMatrices) {
  const Examples examples = signs(100);
  TrainOptions options = multilabel_options();
  options.compute.dtype = dtype();
  options.validation_fraction = 0.2;
  const Model model = Model::from_bytes(train(examples, options).model.to_bytes()).to({to_string(device())}, 100);
  EXPECT_TRUE(model.is_multilabel());
  EXPECT_THAT(model.labels(), testing::IsEmpty());

  const Matrix placed = read_all(examples.features).to(dtype()).to(device());
  const std::vector<double> truth = numbers_of(examples.targets);
  for (const auto& [values, probabilities] :
       {model.predict(examples.features, {.probabilities = true}), model.predict(placed, {.probabilities = true})}) {
    EXPECT_EQ(std::pair(values.dtype(), values.cols()), std::pair(Dtype::int64, Index{3}));
    EXPECT_EQ(values.to_vector<double>(), truth);
    EXPECT_TRUE(is_close(probabilities, truth, 0.3));
  }
}

TEST(MultilabelModel, HasTheDerivativesAndTheSpreadOfItsProbabilities) {
  TrainOptions options = multilabel_options();
  options.compute.dtype = Dtype::float64;
  options.ensemble = 2;
  const Model model = train(signs(100), options).model;
  const auto row_at = [](double x) { return Table(Matrix(1, 2, std::vector{x, 0.1})); };
  const auto chances = [&](double x) { return model.predict(row_at(x), {.probabilities = true}).probabilities; };
  const Matrix spread = model.spread(row_at(0.05));
  ASSERT_EQ(spread.cols(), 3);
  const Scaling& scaling = model.scaling();
  const Matrix inputs(
      1, 2,
      std::vector{(0.05 - scaling.offsets[0]) / scaling.divisors[0], (0.1 - scaling.offsets[1]) / scaling.divisors[1]});
  for (Index target = 0; target < 3; ++target) {
    const double rise = chances(0.05 + 1e-6).at(0, target) - chances(0.05 - 1e-6).at(0, target);
    EXPECT_NEAR(model.derivatives(row_at(0.05)).at(0, 2 * target), rise / 2e-6, 1e-7);
    const auto of_member = [&](int i) { return 1 / (1 + std::exp(-model.members()[i](inputs).at(0, target))); };
    EXPECT_NEAR(spread.at(0, target), std::abs(of_member(0) - of_member(1)) / 2, 1e-14);
  }
}

TEST(MultilabelModel, TrainsInBatchesAndInFolds) {
  const Examples examples = signs(100);
  TrainOptions options{.task = Task::classify, .solver = "adam", .learning_rate = 0.02, .is_partial = true};
  for (Index first = 0; first < 1000; first += 20) {
    const auto batch = [&](const Table& all) { return all.slice(first % 100, first % 100 + 20); };
    const Training step = train({batch(examples.features), batch(examples.targets)}, options);
    options.start = step.model;
    options.memory = step.memory;
    if (first == 980) {
      EXPECT_EQ(step.model.predict(examples.features).values.to_vector<double>(), numbers_of(examples.targets));
    }
  }
  for (const Score& score : cross_validate(examples, 3, multilabel_options())) EXPECT_GT(score.accuracy, 0.9);
}

using MultilabelTable = FileTest;

TEST_F(MultilabelTable, TakesBooleansAndRefusesAllElse) {
  const auto train_with = [&](std::string_view cell, const TrainOptions& options) {
    const Table data = table(fmt::format("x,a,b\n1,true,0\n2,false,1\n3,true,{}\n", cell));
    return train({data.select_columns({0}), data.select_columns({1, 2})}, options);
  };
  const TrainOptions usual = multilabel_options();
  EXPECT_TRUE(train_with("1", usual).model.is_multilabel());
  for (const std::string cell : {"2", "0.5", "yes"}) {
    EXPECT_TRUE(
        throws<DataError>([&] { train_with(cell, usual); }, "line 4, column 2 ('b'): '" + cell + "' is not 0 or 1"));
  }
  EXPECT_TRUE(throws<DataError>([&] { train_with("", usual); }, "--missing drop"));
  EXPECT_EQ(train_with("", {.task = Task::classify, .missing = Missing::drop, .solver = "lbfgs"}).dropped_rows, 1);

  const auto is_refused = [&](const TrainOptions& options, std::string_view part) {
    return throws<Error>([&] { train_with("1", options); }, part);
  };
  EXPECT_TRUE(is_refused({.method = Method::knn, .task = Task::classify}, "one column of labels"));
  EXPECT_TRUE(is_refused({.task = Task::classify, .balances_classes = true}, "one column of labels"));
  EXPECT_TRUE(is_refused({.task = Task::classify, .loss = Loss::cross_entropy}, "binary_cross_entropy, not"));
  EXPECT_TRUE(is_refused({.task = Task::regress, .loss = Loss::binary_cross_entropy}, "--task classify"));
}

}  // namespace
}  // namespace tandem
