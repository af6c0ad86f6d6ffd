#include <fmt/format.h>

#include "model/fixtures.h"
#include "model/model.h"
#include "model/store/stored.h"
#include "support/warnings.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

// A number, a category that is held as codes, a label and a target.
Table mixed_rows(const TemporaryFolder& folder) {
  std::string text = "x,kind,label,y\n";
  for (int i = 0; i < 400; ++i) text += fmt::format("{},k{},{},{}\n", i * i, i % 40, "abc"[i % 3], 100 + i % 7);
  std::ofstream(folder / "rows.csv") << text;
  return read_table(folder / "rows.csv");
}

ModelState mixed_ensemble(const Table& rows, Index target, Dtype dtype) {
  const TrainOptions options{.scale = Scale::robust, .solver = "adam", .iterations = 1, .compute = {"cpu", dtype}};
  const CaughtWarnings unfinished;
  ModelState state = state_of(train({rows.select_columns({0, 1}), rows.select_columns({target})}, options).model);
  Ensemble members;
  for (const char* hidden : {"dense(5) tanh", "", "dense(5) tanh", "dense(4) relu dense(3) relu"}) {
    const std::string text = fmt::format("{} dense({})", hidden, state.preprocessor.outputs());
    members.emplace_back(text, state.preprocessor.inputs(), dtype);
    members.back().initialize(members.size());
  }
  state.estimator = members;
  state.shares = {0.5, 0.125, 0, 0.375};
  return state;
}

Model member_alone(ModelState state, std::size_t member) {
  state.estimator = Ensemble{state.ensemble()[member]};
  state.shares = {};
  return Model(std::move(state));
}

// The weighted mean of what `of` gives for each member alone.
std::vector<double> over_members(const ModelState& state, const std::function<std::vector<double>(const Model&)>& of) {
  std::vector<double> mean;
  for (std::size_t member = 0; member < state.shares.size(); ++member) {
    const std::vector<double> own = of(member_alone(state, member));
    mean.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) mean[i] += state.shares[member] * own[i];
  }
  return mean;
}

std::vector<double> deviation_over_members(const ModelState& state,
                                           const std::function<std::vector<double>(const Model&)>& of) {
  const std::vector<double> mean = over_members(state, of);
  std::vector<double> deviations = over_members(state, [&](const Model& member) {
    std::vector<double> squares = of(member);
    for (std::size_t i = 0; i < mean.size(); ++i) squares[i] = std::pow(squares[i] - mean[i], 2);
    return squares;
  });
  for (double& value : deviations) value = std::sqrt(value);
  return deviations;
}

ON_EVERY_DEVICE(MixedEnsemble);

TEST_P(MixedEnsemble, WeighsPredictionsDerivativesAndSpreadByItsShares) {
  const TemporaryFolder folder;
  const Table rows = mixed_rows(folder);
  const ModelState state = mixed_ensemble(rows, 3, dtype());
  const Model model = Model(state).to({to_string(device())}, rows.rows());
  EXPECT_EQ(model.shares(), state.shares);
  const auto values = [&](const Model& one) { return one.predict(rows).values.to_vector<double>(); };
  const auto slopes = [&](const Model& one) { return one.derivatives(rows).to_vector<double>(); };
  EXPECT_TRUE(is_close(model.predict(rows).values, over_members(state, values), 8 * epsilon()));
  EXPECT_TRUE(is_close_to_largest(model.derivatives(rows), over_members(state, slopes), 32 * epsilon()));
  EXPECT_TRUE(is_close(model.spread(rows), deviation_over_members(state, values), 256 * epsilon()));
  EXPECT_EQ(model.spread(rows.slice(0, 0)).rows(), 0);
}

TEST_P(MixedEnsemble, SpreadsTheProbabilityOfThePredictedLabel) {
  const TemporaryFolder folder;
  const Table rows = mixed_rows(folder);
  const ModelState state = mixed_ensemble(rows, 2, dtype());
  const Model model = Model(state).to({to_string(device())}, rows.rows());
  const Matrix winners = model.predict(rows).values;
  const auto of_winners = [&](const Model& one) {
    const Matrix all = one.predict(rows, {.probabilities = true}).probabilities;
    std::vector<double> chosen(rows.rows());
    for (Index row = 0; row < rows.rows(); ++row) chosen[row] = all.at(row, winners.at<Index>(row, 0));
    return chosen;
  };
  EXPECT_TRUE(is_close(model.spread(rows), deviation_over_members(state, of_winners), 16 * epsilon()));
  EXPECT_EQ(model.spread(rows.slice(0, 0)).rows(), 0);
}

TEST_P(MixedEnsemble, TakesMoreRowsThanItsDeviceHolds) {
  const TemporaryFolder folder;
  const Table few = mixed_rows(folder);
  std::vector<Index> repeated(60'000);
  for (Index row = 0; Index & source : repeated) source = row++ % few.rows();
  const Table rows = few.loaded().select_rows(repeated);
  const Model roomy(mixed_ensemble(few, 3, dtype()));
  const Model tight = roomy.to({.device = to_string(device()), .memory_limit = 1 << 20}, rows.rows());
  EXPECT_TRUE(is_close(tight.predict(rows).values, roomy.predict(rows).values.to_vector<double>(), 8 * epsilon()));
  EXPECT_TRUE(is_close(tight.spread(rows), roomy.spread(rows).to_vector<double>(), 256 * epsilon()));
}

TEST(MixedEnsembleFile, KeepsEveryPartAndChecksIt) {
  const TemporaryFolder folder;
  const Table rows = mixed_rows(folder);
  ModelState state = mixed_ensemble(rows, 3, Dtype::float32);
  state.held_out = {0.75, -0.01, 0.5};
  state.member_settings = Matrix(4, 2, std::vector<double>{1, 2, 3, 4, 5, 6, 7, 8});
  const std::string bytes = Model(state).to_bytes();
  const Model loaded = Model::from_bytes(bytes);
  EXPECT_EQ(loaded.to_bytes(), bytes);
  EXPECT_EQ(loaded.predict(rows).values.to_vector<double>(), Model(state).predict(rows).values.to_vector<double>());
  EXPECT_EQ(loaded.held_out().value_or(HeldOutScore()).linear, 0.5);
  EXPECT_EQ(state_of(loaded).member_settings.value_or(Matrix()).at(3, 0), 7);

  const auto is_refused = [&](const std::string& name, const Matrix& tensor, std::string_view part) {
    TensorFile content = read_safetensors(aligned_copy(bytes, "bytes"));
    content.tensors[name] = tensor;
    return throws<DataError>([&] { Model::from_bytes(safetensors_bytes(content)); }, part);
  };
  EXPECT_TRUE(is_refused("shares", Matrix(1, 2, std::vector{0.5, 0.5}), "'shares'"));
  EXPECT_TRUE(is_refused("shares", Matrix(1, 4, std::vector{0.5, 0.5, 0.5, 0.5}), "parts of 1"));
  EXPECT_TRUE(is_refused("shares", Matrix(1, 4, std::vector{0.5, 0.5, 0.5, -0.5}), "parts of 1"));
  EXPECT_TRUE(is_refused("held_out", Matrix(1, 1, std::vector{0.5}), "three scores"));
  EXPECT_TRUE(is_refused("member_settings", Matrix(1, 2, std::vector{0.5, 0.5}), "for each network"));
  EXPECT_TRUE(is_refused("parameters1", state.network().parameters(), "'parameters1'"));
}

}  // namespace
}  // namespace tandem
