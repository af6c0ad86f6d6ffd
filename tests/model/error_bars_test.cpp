// Error bars from given errors, and that a training's are the same however it runs.

#include "distributed/ranks.h"
#include "model/error_bars/fit_error_bars.h"
#include "model/error_bars/stored.h"
#include "model/fixtures.h"
#include "model/model.h"
#include "support/warnings.h"
#include "tandem/io/internal/choose.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

using ErrorDraw = std::function<double(std::span<const double>, Random&)>;

// Rows in a cube, whose targets are their first column plus an error.
HeldPredictions held_with(const ErrorDraw& error, Index rows, Index cols, std::uint64_t seed) {
  Random random(seed);
  HeldPredictions held{Matrix(rows, cols, Dtype::float64), Matrix(rows, 1, Dtype::float64),
                       Matrix(rows, 1, Dtype::float64)};
  for (double& value : held.inputs.values<double>()) value = 3.4 * random.uniform() - 1.7;
  for (Index row = 0; row < rows; ++row) {
    const std::span<const double> point = point_at(held.inputs, row);
    held.predictions.values<double>()[row] = point[0];
    held.targets.values<double>()[row] = point[0] + error(point, random);
  }
  return held;
}

Preprocessor unit_preprocessor(const HeldPredictions& held) {
  const auto unit = [](Index cols) {
    return Scaling{Scale::standard, std::vector<double>(cols, 0), std::vector<double>(cols, 1)};
  };
  return {.features = column_keys(Table(held.inputs)),
          .scaling = unit(held.inputs.cols()),
          .targets = column_keys(Table(held.targets)),
          .target_scaling = unit(1)};
}

struct Calibrated {
  explicit Calibrated(const HeldPredictions& held) : preprocessor(unit_preprocessor(held)) {
    const FittedDomain fitted = fit_domain(Features(held.inputs), preprocessor, {});
    domain = fitted.domain;
    bar = fit_error_bars(held, signals_in(fitted, held.inputs), preprocessor.target_scaling)[0];
  }

  // The share of the rows that is_counted(point) chooses whose interval holds their target.
  double coverage_of(const HeldPredictions& fresh,
                     const std::function<bool(std::span<const double>)>& is_counted) const {
    const std::vector<Location> locations = locate_new_rows(domain, fresh.inputs, fresh.inputs);
    double covered = 0, counted = 0;
    for (Index row = 0; row < fresh.inputs.rows(); ++row) {
      const std::span<const double> point = point_at(fresh.inputs, row);
      if (!is_counted(point)) continue;
      const double within = deviation_within(bar, point[0], locations[row], point);
      const double half = multiple_for(bar, 0.9) * deviation_anywhere(bar, within, domain, locations[row]);
      covered += std::abs(fresh.targets.values<double>()[row] - point[0]) <= half ? 1 : 0;
      ++counted;
    }
    return covered / counted;
  }

  Preprocessor preprocessor;
  Domain domain;
  ErrorBar bar;
};

double normal_error(std::span<const double> /*point*/, Random& random) { return random.normal(); }

TEST(ErrorBars, TinyHeavyTailedErrorsAreCoveredInTheCornersAndInTheMiddle) {
  const auto squares = [](std::span<const double> x) { return std::inner_product(x.begin(), x.end(), x.begin(), 0.0); };
  const ErrorDraw error = [&](std::span<const double> x, Random& random) {
    return 1e-9 * std::exp(squares(x) / 2 + random.normal() / 2) * random.normal();
  };
  const Calibrated found(held_with(error, 2000, 4, 0));
  const HeldPredictions fresh = held_with(error, 8000, 4, 1);
  EXPECT_NEAR(found.coverage_of(fresh, [&](auto x) { return squares(x) < 3; }), 0.9, 0.04);
  EXPECT_NEAR(found.coverage_of(fresh, [&](auto x) { return squares(x) > 5; }), 0.9, 0.04);
}

TEST(ErrorBars, FewRowsAndManyUselessColumnsGiveTheCoverageOnAverage) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{15, 2}, {50, 60}}) {
    const HeldPredictions fresh = held_with(normal_error, 300, cols, 99);
    double mean = 0;
    for (std::uint64_t seed = 0; seed < 40; ++seed)
      mean += Calibrated(held_with(normal_error, rows, cols, seed)).coverage_of(fresh, [](auto) { return true; }) / 40;
    EXPECT_NEAR(mean, 0.91, 0.04) << rows;
  }
}

TEST(ErrorBars, NormalErrorsGetTheNormalQuantiles) {
  const ErrorBar bar = Calibrated(held_with(normal_error, 10000, 1, 0)).bar;
  EXPECT_NEAR(deviation_within(bar, 0, {}, std::array{0.0}), 1, 0.05);
  EXPECT_NEAR(multiple_for(bar, 0.5), 0.674, 0.03);
  EXPECT_NEAR(multiple_for(bar, 0.95), 1.960, 0.06);
  EXPECT_NEAR(multiple_for(bar, 0.9999), 3.891, 0.6);
}

TEST(ErrorBars, TheReferencesAreBounded) {
  EXPECT_LE(Calibrated(held_with(normal_error, 3000, 40, 0)).domain.references.size(), 1U << 14);
}

TEST(ErrorBars, AFileWhoseBarsDoNotFitIsRefused) {
  const Calibrated found(held_with(normal_error, 50, 2, 0));
  const auto read_with = [&](const std::function<void(ErrorBar&)>& change) {
    ErrorBar bar = found.bar;
    change(bar);
    StoredReader file;
    put_domain(file.content, found.domain);
    put_error_bars(file.content, {bar});
    return read_error_bars(file, found.preprocessor);
  };
  EXPECT_EQ(read_with([](ErrorBar& bar) { bar.ramps = {{first_column_signal + 1, 0, 1, 2}}; })[0].ramps[0].rise, 2);
  EXPECT_THROW(read_with([](ErrorBar& bar) { bar.ramps = {{first_column_signal + 2, 0, 1, 2}}; }), DataError);
  EXPECT_THROW(read_with([](ErrorBar& bar) { bar.ramps = {{prediction_signal, 1, 1, 2}}; }), DataError);
  EXPECT_THROW(read_with([](ErrorBar& bar) { bar.multiples.pop_back(); }), DataError);
  EXPECT_THROW(read_with([](ErrorBar& bar) { bar.multiples.back() = 0; }), DataError);
}

Examples examples_of(const HeldPredictions& held) { return {Table(held.inputs), Table(held.targets)}; }

TEST(ErrorBars, ALoggedTargetsIntervalIsTheExponentialOfItsLogarithms) {
  const Examples examples = examples_of(held_with(normal_error, 300, 2, 0));
  const Model plain = train(examples, {.hidden = {2}, .solver = "lm"}).model;
  ModelState logged = state_of(plain);
  logged.preprocessor.target_scaling.log_floors = {1e-9};
  const Intervals of_logarithm = plain.intervals(examples.features), found = Model(logged).intervals(examples.features);
  EXPECT_DOUBLE_EQ(found.low.at(0, 0), std::exp(of_logarithm.low.at(0, 0)));
  EXPECT_DOUBLE_EQ(found.high.at(0, 0), std::exp(of_logarithm.high.at(0, 0)));
  EXPECT_DOUBLE_EQ(found.deviations.at(0, 0), found.values.at(0, 0) * of_logarithm.deviations.at(0, 0));
}

TEST(ErrorBars, RanksCalibrateANamedSolverAsOneProcessDoes) {
  const CaughtWarnings of_few_iterations;
  const Examples all = examples_of(held_with(normal_error, 400, 3, 0));
  TrainOptions options{.hidden = {2}, .solver = "lm", .iterations = 3, .validation_fraction = 0.25};
  const Intervals expected = train(all, options).model.intervals(all.features);
  on_ranks(3, [&](const Cluster& cluster) {
    TrainOptions own = options;
    own.compute.cluster = cluster;
    const Model model = train({own_rows(all.features, cluster), own_rows(all.targets, cluster)}, own).model;
    EXPECT_THAT(model.intervals(all.features).high.to_vector<double>(),
                testing::Pointwise(testing::DoubleNear(1e-6), expected.high.to_vector<double>()));
  });
}

TEST(ErrorBars, ARegressionOnImagesHasIntervalsButNoOutside) {
  const CaughtWarnings of_few_iterations;
  const Examples seen = examples_of(held_with(normal_error, 1000, 16, 0));
  const HeldPredictions fresh = held_with(normal_error, 1000, 16, 1);
  TrainOptions options{
      .task = Task::regress, .net = "conv(3,kernel=2) relu dense(1)", .solver = "lbfgs", .iterations = 10};
  options.shape = {4, 4, 1};
  options.validation_fraction = 0.5;
  const Model model = train(seen, options).model;
  const Intervals found = model.intervals(Table(fresh.inputs));
  Index covered = 0;
  for (Index row = 0; const double target : fresh.targets.values<double>()) {
    covered += found.low.at(row, 0) <= target && target <= found.high.at(row, 0) ? 1 : 0;
    ++row;
  }
  EXPECT_NEAR(covered, 900, 40);
  EXPECT_EQ(found.outside.cols(), 0);
  EXPECT_THROW(model.outside(Table(fresh.inputs)), OptionError);
}

ON_EVERY_DEVICE(ErrorBarsOnDevice);

TEST_P(ErrorBarsOnDevice, FeaturesOnTheDeviceGiveTheBarsOfFeaturesOnTheHost) {
  const CaughtWarnings of_few_rounds;
  const HeldPredictions held = held_with(normal_error, 300, 3, 0);
  const Matrix features = held.inputs.to(dtype());
  TrainOptions options{.hidden = {8}, .iterations = 4, .compute = {to_string(device()), dtype()}};
  options.effort = Effort::quick;
  const auto intervals_after = [&](const Matrix& rows) {
    return train(rows, Table(held.targets), options).model.intervals(Table(features));
  };
  const Intervals on_host = intervals_after(features), placed = intervals_after(features.to(device()));
  EXPECT_NEAR(on_host.deviations.at(0, 0), 1, 0.25);
  EXPECT_THAT(placed.high.to_vector<double>(),
              testing::Pointwise(testing::DoubleNear(0.01), on_host.high.to_vector<double>()));
  EXPECT_EQ(placed.outside.to_vector<Index>(), std::vector<Index>(300));
}

}  // namespace
}  // namespace tandem
