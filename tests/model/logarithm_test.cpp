#include "io/fixtures.h"
#include "model/model.h"
#include "tandem/model/export.h"
#include "tandem/model/internal/scaling.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

// It takes a and b, and gives y and z. a and z have logarithms, and the outputs are the scaled a + b and a - b.
ModelState logarithmic_model() {
  const Network network =
      Network::with_parameters("dense(2)", {1, 1, 2}, Matrix(1, 6, std::vector{1., 1., 1., -1., 0., 0.}));
  return {.preprocessor = {.features = {{"a", "b"}, {0, 1}, 4},
                           .scaling = {Scale::standard, {1, 5}, {2, 4}, {}, {0.5, 0}},
                           .targets = {{"y", "z"}, {2, 3}, 4},
                           .target_scaling = {Scale::standard, {7, -1}, {3, 0.5}, {}, {0, 1e-3}}},
          .estimator = Ensemble{network},
          .terms = 1};
}

// The first column lies above its floor, at it, and below.
Matrix logarithm_rows() { return {4, 2, std::vector{1000.0, 1.0, 0.5, -3.0, 0.0, 5.0, -2.0, 9.0}}; }

std::vector<double> logarithm_predictions() {
  std::vector<double> all;
  for (const auto& [log, b] :
       {std::pair{std::log(1000), 1}, {std::log(0.5), -3}, {std::log(0.5) - 1, 5}, {std::log(0.5) - 5, 9}}) {
    const double first = (log - 1) / 2, second = (b - 5) / 4.0;
    all.insert(all.end(), {7 + 3 * (first + second), std::exp((first - second) / 2 - 1)});
  }
  return all;
}

ON_EVERY_DEVICE(LogarithmTest);

TEST_P(LogarithmTest, AMatrixOnTheDeviceIsPredicted) {
  if (!device().info().float64) GTEST_SKIP() << "it needs float64";
  ModelState state = logarithmic_model();
  state.estimator = Ensemble{state.network().to(device(), Dtype::float64)};
  const Matrix rows = logarithm_rows().to(dtype()).to(device());
  EXPECT_TRUE(is_close(Model(state).predict(rows).values, logarithm_predictions(), 1e-14));

  // Without logarithms too, a surrogate scales float32 rows in float64.
  state.preprocessor.scaling = {Scale::standard, {0.1, 0.7}, {3, 7}};
  state.preprocessor.target_scaling.log_floors = {};
  const Model model(state);
  EXPECT_TRUE(is_close(model.predict(rows).values, model.predict(logarithm_rows()).values.to_vector<double>(), 1e-14));
}

TEST(Logarithm, DerivativesAgreeWithDifferences) {
  const Model model(logarithmic_model());
  const Matrix slopes = model.derivatives(Table(logarithm_rows()));
  for (const Index feature : {0, 1}) {
    const auto moved = [&](double step) {
      const Matrix rows = logarithm_rows();
      rows.generate([&](Index row, Index col) { return rows.at(row, col) + (col == feature ? step : 0); });
      return model.predict(rows).values;
    };
    const Matrix above = moved(1e-7), below = moved(-1e-7);
    for (Index at = 0; at < 8; ++at) {
      const Index row = at / 2, target = at % 2;
      EXPECT_NEAR(slopes.at(row, 2 * target + feature), (above.at(row, target) - below.at(row, target)) / 2e-7, 1e-6);
    }
  }
}

TEST(Logarithm, AFileKeepsItAndEncogRefusesIt) {
  const TemporaryFolder folder;
  ModelState state = logarithmic_model();
  Model(state).save(folder / "m.tandem");
  const Model model = Model::load(folder / "m.tandem");
  EXPECT_TRUE(is_close(model.predict(logarithm_rows()).values, logarithm_predictions(), 1e-14));
  EXPECT_TRUE(throws<DataError>([&] { export_model(model, folder / "m.eg"); }, "cannot hold the logarithm"));
  state.preprocessor.scaling.log_floors[1] = -1;
  Model(state).save(folder / "bad.tandem");
  EXPECT_TRUE(throws<DataError>([&] { Model::load(folder / "bad.tandem"); }, "'feature_log_floors' does not fit"));
}

TEST(Logarithm, AGapIsFilledWithTheValueThatIsScaledToZero) {
  const Model model = Model(logarithmic_model()).with_missing(Missing::fill);
  const Matrix gaps(1, 2, std::vector<double>{NAN, NAN});
  EXPECT_TRUE(is_close(model.predict(gaps).values, {7, std::exp(-1)}, 1e-15));
}

TEST(Logarithm, KeepsItsColumnBesideCodes) {
  const Encoding encoding{.categories = {std::vector<std::string>(40), {}}};
  Scaling scaling{Scale::standard, std::vector(41, 0.0), std::vector(41, 1.0), {}, std::vector(41, 0.0)};
  scaling.log_floors[40] = 3;
  EXPECT_EQ(InputLayout(encoding, 2, CategoryForm::code).scaling_of_columns(scaling).log_floors,
            (std::vector{0.0, 3.0}));
}

TEST(Logarithm, Float32IsJudgedInTheColumnsOwnUnits) {
  const auto around = [](double value, double spread) {
    return Scaling{Scale::standard, {std::log(value)}, {spread}, {}, {value / 2}};
  };
  EXPECT_FALSE(needs_float64(around(1e20, 1e-3)));
  EXPECT_TRUE(needs_float64(around(1, 1e-6)));
  EXPECT_TRUE(needs_float64(around(1e50, 1)));
  EXPECT_TRUE(needs_float64(around(1e-50, 1)));
  EXPECT_NO_THROW(require_enough_digits(around(1e20, 1e-7), Dtype::float32));
  EXPECT_TRUE(throws<DataError>([&] { require_enough_digits(around(1 + 3e-8, 1e-9), Dtype::float32); }, "around 1 in"));
}

TEST(Gaussian, TheDefaultSolverTrainsANamedNetwork) {
  const Matrix x(300, 1, Dtype::float64), y(300, 1, Dtype::float64);
  x.generate([](Index row, Index) { return static_cast<double>(row) / 50; });
  y.generate([&](Index row, Index) { return std::sin(x.at(row, 0)); });
  const Model model = train({Table(x), Table(y)}, {.net = "gaussian(8) dense(1)", .compute = {"cpu"}}).model;
  ASSERT_EQ(model.members().size(), 1);
  EXPECT_EQ(to_string(model.members()[0]), "gaussian(8) dense(1)");
  EXPECT_TRUE(is_close(model.predict(x).values, y.to_vector<double>(), 0.02));
}

}  // namespace
}  // namespace tandem
