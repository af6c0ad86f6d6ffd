// A default regression on precise data: how exact it is on every device, and that it repeats.

#include "distributed/ranks.h"
#include "model/fixtures.h"
#include "model/model.h"
#include "model/train/surrogate/geodesic.h"
#include "model/train/surrogate/spread_out.h"
#include "support/warnings.h"
#include "tandem/io/internal/choose.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

using Formula = double (*)(double, double);

double rolling_hills(double a, double b) { return std::sin(2 * a) * std::cos(b) + a * b; }
double steep_front(double a, double b) { return std::tanh(12 * (a - b / 2)) + b; }

struct Runs {
  Runs(Formula formula, Index rows, std::uint64_t seed)
      : inputs(rows, 2, Dtype::float64), targets(rows, 1, Dtype::float64), slopes(rows, 2, Dtype::float64) {
    Random random(seed);
    inputs.generate([&](Index, Index) { return 2 * random.uniform() - 1; });
    const auto moved = [&](Index row, Index col, double step) {
      return formula(inputs.at(row, 0) + (col == 0 ? step : 0), inputs.at(row, 1) + (col == 1 ? step : 0));
    };
    targets.generate([&](Index row, Index) { return moved(row, 0, 0); });
    slopes.generate([&](Index row, Index col) { return (moved(row, col, 1e-6) - moved(row, col, -1e-6)) / 2e-6; });
  }

  Examples examples() const { return {Table(inputs), Table(targets)}; }

  Matrix inputs, targets, slopes;
};

double error_on_new_runs(const Model& model, Formula formula) {
  const Runs fresh(formula, 300, 99);
  const Matrix errors = model.predict(Table(fresh.inputs)).values - fresh.targets;
  return std::sqrt((transpose(errors) * errors).at(0, 0) / 300);
}

TrainOptions surrogate_options(const Device& device = {}) {
  return {.effort = Effort::quick, .compute = {to_string(device)}};
}

// A surrogate has one dtype, so each device takes these tests once.
class SurrogateOnDevice : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(Devices, SurrogateOnDevice,
                         testing::Combine(testing::ValuesIn(test_devices()), testing::Values(Dtype::float64)),
                         device_test_name);

TEST_P(SurrogateOnDevice, GaussianUnitsFollowASmoothFunctionToManyDigits) {
  const Model model = train(Runs(rolling_hills, 250, 0).examples(), surrogate_options(device())).model;
  EXPECT_THAT(to_string(model.members().front()), testing::HasSubstr("gaussian"));
  EXPECT_EQ(model.device(), device());
  EXPECT_EQ(model.dtype(), Dtype::float64);
  EXPECT_LT(error_on_new_runs(model, rolling_hills), 1e-5);
}

TEST_P(SurrogateOnDevice, TanhUnitsFollowASteepFront) {
  const Model model = train(Runs(steep_front, 300, 0).examples(), surrogate_options(device())).model;
  EXPECT_THAT(to_string(model.members().front()), testing::HasSubstr("tanh"));
  EXPECT_LT(error_on_new_runs(model, steep_front), 1e-4);
}

TEST_P(SurrogateOnDevice, DerivativesAreWorthMoreRows) {
  const Runs runs(rolling_hills, 25, 0);
  TrainOptions options = surrogate_options(device());
  const double without = error_on_new_runs(train(runs.examples(), options).model, rolling_hills);
  options.gradients = Table(runs.slopes);
  EXPECT_LT(error_on_new_runs(train(runs.examples(), options).model, rolling_hills), without / 30);
}

TEST_P(SurrogateOnDevice, TheJacobianOfValuesAndSlopesAgreesWithDifferences) {
  const Runs runs(rolling_hills, 7, 0);
  runs.slopes.values<double>()[3] = NAN;
  const Samples samples{runs.inputs, runs.targets, runs.slopes, {1, 2, 1, 0.5, 1, 1, 3}};
  const Waves waves{{0, 5}};
  TanhResiduals residuals_of(samples, waves, device());
  const TanhWeights weights = TanhWeights{waves.outputs(), 0, Matrix(1, 1, Dtype::float64, device())}.widened(3, 1);
  const Matrix direction = random_matrix(1, weights.values.cols(), 2);
  const auto residuals_at = [&](double step) {
    TanhWeights moved{weights.features, weights.width, direction.create()};
    add(weights.values, direction, moved.values, 1, step);
    return residuals_of(moved);
  };
  // A new network has no output weights, which would hide the other layers.
  add(weights.values, random_matrix(1, weights.values.cols(), 3), weights.values);
  const Matrix change = residuals_at(1e-6) - residuals_at(-1e-6), jacobian = change.create(7 * 3, direction.cols());
  add(change, change, change, 1 / 2e-6, 0);
  residuals_at(0);
  residuals_of.jacobian(weights, jacobian);
  EXPECT_TRUE(is_close(direction * transpose(jacobian), change.to_vector<double>(), 1e-7));
}

TEST(SpreadOut, TakesTheFarthestPointUnderTheScalesAndNoneTwice) {
  const Matrix points(5, 2, std::vector<double>{0, 0, 1, 0, 0, 3, 0.4, 0, 0, 0});
  EXPECT_THAT(spread_out(points, {1, 1}, 3).to_vector<double>(), testing::ElementsAre(0, 0, 0, 3, 1, 0));
  EXPECT_THAT(spread_out(points, {10, 1}, 5).to_vector<double>(), testing::ElementsAre(0, 0, 1, 0, 0.4, 0, 0, 3, 0, 0));
}

TEST(Surrogate, Float32OrNamedLayersRuleItOut) {
  const CaughtWarnings of_few_rounds;
  const Runs runs(rolling_hills, 60, 0);
  TrainOptions narrow = surrogate_options(), named = narrow;
  narrow.compute.dtype = Dtype::float32;
  named.hidden = {8};
  for (TrainOptions options : {narrow, named}) {
    const Model model = train(runs.examples(), options).model;
    EXPECT_EQ(model.dtype(), Dtype::float32);
    EXPECT_EQ(state_of(model).terms, 0);
    options.gradients = Table(runs.slopes);
    EXPECT_TRUE(throws<OptionError>([&] { train(runs.examples(), options); }, "gradients"));
  }
}

TEST(Surrogate, RanksGiveTheModelOfOneProcess) {
  const Runs runs(steep_front, 60, 0);
  TrainOptions options = surrogate_options();
  options.gradients = Table(runs.slopes);
  const Model expected = train(runs.examples(), options).model;
  ASSERT_GT(state_of(expected).terms, 0);
  on_ranks(3, [&](const Cluster& cluster) {
    TrainOptions own = options;
    own.compute.cluster = cluster;
    own.gradients = own_rows(Table(runs.slopes), cluster);
    const Examples examples{own_rows(Table(runs.inputs), cluster), own_rows(Table(runs.targets), cluster)};
    EXPECT_EQ(train(examples, own).model.to_bytes(), expected.to_bytes());
  });
}

TEST(Surrogate, ResumesToTheSameBytesFromBeforeAndAfterItsFit) {
  const CaughtWarnings of_few_rounds;
  const TemporaryFolder folder;
  const Examples examples = Runs(rolling_hills, 80, 0).examples();
  const Training whole = train(examples, surrogate_options());
  ASSERT_GT(state_of(whole.model).terms, 0);
  for (const Index last : {Index{3}, whole.summary.iterations}) {
    TrainOptions options = surrogate_options();
    options.checkpoint = folder / std::to_string(last);
    options.callback = [&](Index done, const Iteration&) { return done < last; };
    train(examples, options);
    options.resume = options.checkpoint;
    options.callback = {};
    EXPECT_EQ(train(examples, options).model.to_bytes(), whole.model.to_bytes()) << last;
  }
}

}  // namespace
}  // namespace tandem
