#include "tandem/model/train.h"

#include "distributed/ranks.h"
#include "model/fixtures.h"
#include "model/preprocess/features.h"
#include "tandem/io/share.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

class Split : public FileTest {
 protected:
  Examples examples(Index rows, Index target) const {
    const Table all = table(landscape(rows, 1));
    return {all.select_columns({1, 2}), all.select_columns({target})};
  }

  static Training train_own(const Examples& all, TrainOptions options, const std::string& device,
                            const Cluster& cluster) {
    options.compute = {.device = device, .dtype = Dtype::float64, .cluster = cluster};
    if (options.row_weights) options.row_weights = own_rows(*options.row_weights, cluster);
    return train({own_rows(all.features, cluster), own_rows(all.targets, cluster)}, options);
  }

  static void expect_same(const Training& actual, const Training& expected, const std::string& what) {
    SCOPED_TRACE(what);
    EXPECT_EQ(actual.solver, expected.solver);
    EXPECT_EQ(actual.model.labels(), expected.model.labels());
    EXPECT_EQ(std::tie(actual.rows, actual.validation_rows, actual.dropped_rows, actual.filled_cells),
              std::tie(expected.rows, expected.validation_rows, expected.dropped_rows, expected.filled_cells));
    ASSERT_EQ(actual.summary.history.size(), expected.summary.history.size());
    for (std::size_t i = 0; i < actual.summary.history.size(); ++i) {
      const Iteration& step = expected.summary.history[i];
      EXPECT_NEAR(actual.summary.history[i].loss, step.loss, 1e-9 * step.loss) << i;
      EXPECT_NEAR(actual.summary.history[i].validation_loss.value_or(0), step.validation_loss.value_or(0), 1e-9) << i;
    }
    const Matrix weights = expected.model.members().back().parameters();
    EXPECT_TRUE(is_close(actual.model.members().back().parameters(), weights.to_vector<double>(), 1e-7));
  }

  static void expect_same_on_ranks(const Examples& all, const TrainOptions& options) {
    const Training expected = train_own(all, options, "cpu", {});
    for (const int ranks : {2, 5}) {
      on_ranks(ranks, [&](const Cluster& cluster) {
        expect_same(train_own(all, options, "cpu", cluster), expected, options.solver);
      });
    }
  }
};

using SplitAmongRanks = Split;
using SplitAmongSeveralDevices = Split;

TEST_F(SplitAmongRanks, EverySolverMatchesOneProcess) {
  const Examples all = examples(400, 4);
  for (const char* solver : {"rprop+", "rprop-", "irprop+", "irprop-", "manhattan", "quickprop", "backprop", "sgd",
                             "adam", "newton", "lbfgs", "lm"}) {
    expect_same_on_ranks(all,
                         {.hidden = {5}, .l2 = 1e-3, .solver = solver, .iterations = 6, .validation_fraction = 0.2});
  }
  expect_same_on_ranks(
      all, {.hidden = {5}, .solver = "newton", .newton = {.curvature_rows = 3, .gradient_rows = 90}, .iterations = 6});
  expect_same_on_ranks(all, {.hidden = {5}, .bayesian = true, .solver = "lm", .iterations = 4});
  expect_same_on_ranks(examples(14, 4), {.hidden = {9}, .solver = "lm", .iterations = 3});  // More weights than rows.
  expect_same_on_ranks(all, {.hidden = {3}, .solver = "rprop", .iterations = 5, .ensemble = 2, .restarts = 4});
  expect_same_on_ranks(examples(1500, 4), {.iterations = 3});  // It probes, and chooses.
}

TEST_F(SplitAmongRanks, AgreeOnLabelsCategoriesWeightsAndGaps) {
  // Sorted, so that each rank sees only some of the labels and categories.
  std::string text = "x,kind,weight,label\n";
  for (int row = 0; row < 300; ++row) {
    text += (row % 17 == 0 ? "" : std::to_string(row * row % 23)) + ",k" + std::to_string(row / 70) + "," +
            std::to_string(row % 4 * (row < 100 ? 1 : 2.5)) + ",c" + std::to_string(row / 100) + "\n";
  }
  const Table rows = table(text);
  const Examples all{rows.select_columns({0, 1}), rows.select_columns({3})};
  for (const char* solver : {"lm", "adam"}) {
    TrainOptions options{.balances_classes = true, .hidden = {4}, .c = 2, .solver = solver, .iterations = 4};
    options.row_weights = rows.select_columns({2});
    options.missing = options.solver == "lm" ? Missing::fill : Missing::drop;
    expect_same_on_ranks(all, options);
  }
}

TEST_F(SplitAmongRanks, TrainConvolutionsAndCountTheirErrors) {
  const Matrix images(60, 16, Dtype::float64);
  images.generate([random = Random(1)](Index row, Index) mutable { return random.uniform() * (row < 30 ? 1 : 2); });
  const Matrix labels(60, 1);
  labels.generate([](Index row, Index) { return row < 30 ? 0 : 1; });
  TrainOptions options{
      .net = "conv(2,kernel=3) tanh dense(2)", .solver = "newton", .iterations = 3, .validation_fraction = 0.25};
  options.shape = {4, 4, 1};
  options.newton.curvature_rows = 10;
  expect_same_on_ranks({Table(images), Table(labels)}, options);

  const Matrix weights(60, 1);
  weights.generate([](Index row, Index) { return row < 20 ? 9 : 1; });
  options.row_weights = Table(weights);
  options.iterations = 1;
  labels.generate([](Index row, Index) { return row % 2; });
  expect_same_on_ranks({Table(images), Table(labels)}, options);
}

TEST_F(SplitAmongRanks, ScaleByTheSameBits) {
  for (const auto& [rows, cols] : {std::pair(7, 3), {1024, 512}, {3000, 700}, {100'000, 5}}) {
    const Matrix values(rows, cols);
    values.generate([random = Random(1)](Index, Index col) mutable { return 1e3 * col + random.uniform(); });
    const Table all(values);
    const Scaling expected = fit_scaling(all, Scale::standard);
    for (const int ranks : {2, 9}) {
      on_ranks(ranks, [&](const Cluster& cluster) {
        const Scaling actual = fit_scaling(own_rows(all, cluster), Scale::standard, {}, {}, cluster);
        EXPECT_EQ(std::tie(actual.offsets, actual.divisors), std::tie(expected.offsets, expected.divisors));
      });
    }
  }
}

TEST_F(SplitAmongRanks, CrossValidateAlike) {
  const Examples all = examples(200, 3);
  TrainOptions options{.hidden = {4}, .solver = "lbfgs", .iterations = 8, .compute = {"cpu", Dtype::float64}};
  const std::vector<Score> expected = cross_validate(all, 3, options);
  on_ranks(4, [&](const Cluster& cluster) {
    TrainOptions own = options;
    own.compute.cluster = cluster;
    const std::vector<Score> scores =
        cross_validate({own_rows(all.features, cluster), own_rows(all.targets, cluster)}, 3, own);
    for (int fold = 0; fold < 3; ++fold) {
      EXPECT_EQ(std::tie(scores[fold].rows, scores[fold].accuracy),
                std::tie(expected[fold].rows, expected[fold].accuracy));
    }
  });
}

TEST_F(SplitAmongRanks, ReadOneFileWithLineEndsInItsQuotes) {
  std::string text = "note,x\n";
  for (int row = 0; row < 9000; ++row)
    text += "\"" + std::string(300, 'a') + "\n1,2\n3,4\"," + std::to_string(row) + "\n";
  file("quoted.csv", text);
  on_ranks(3, [&](const Cluster& cluster) {
    const TableShare share = TableShare(path("quoted.csv"), {}, cluster).choose("600:", {});
    EXPECT_EQ(share.rows(), 8400);
    ASSERT_EQ(share.own().rows(), 2800);
    EXPECT_EQ(read_all(share.own().select_columns({1})).at(2799, 0), 3399 + 2800 * cluster.rank());
    EXPECT_EQ(share.file_row(8399), 8999);
    for (const Index row : {0, 4000, 8399}) EXPECT_EQ(share.whole_column(1).text(row, 0), std::to_string(600 + row));
  });
}

TEST_F(SplitAmongSeveralDevices, MatchOneDeviceAndRepeat) {
  const Examples all = examples(400, 4);
  for (const std::string& name : device_pairs()) {
    for (const char* solver : {"rprop", "adam", "newton", "lm"}) {
      const TrainOptions options{
          .hidden = {5}, .l2 = 1e-3, .solver = solver, .iterations = 4, .validation_fraction = 0.2};
      const Training training = train_own(all, options, name, {});
      EXPECT_EQ(to_string(training.model.device()), name);
      expect_same(training, train_own(all, options, "cpu", {}), solver + name);
      EXPECT_EQ(train_own(all, options, name, {}).model.to_bytes(), training.model.to_bytes());
    }
  }
}

TEST_F(SplitAmongSeveralDevices, RestartsAndFoldsAreJobs) {
  const Examples all = examples(400, 4);
  TrainOptions options{.hidden = {5}, .solver = "lm", .iterations = 3, .ensemble = 2, .restarts = 5};
  for (const std::string& name : device_pairs()) {
    expect_same(train_own(all, options, name, {}), train_own(all, options, "cpu", {}), name);
    TrainOptions single{.hidden = {5}, .solver = "lm", .iterations = 3, .compute = {"cpu"}};
    const std::vector<Score> expected = cross_validate(all, 4, single);
    single.compute.device = name;
    for (std::size_t fold = 0; const Score& score : cross_validate(all, 4, single)) {
      EXPECT_NEAR(score.rmse.value_or(0), expected[fold++].rmse.value_or(1), 1e-6);
    }

    TrainOptions endless{.hidden = {5}, .solver = "rprop", .iterations = 1'000'000'000, .restarts = 3};
    endless.progress = [](const Progress& now) { return now.phase != "training"; };
    EXPECT_EQ(train_own(all, endless, name, {}).summary.stop_reason, StopReason::interrupted);
  }
}

}  // namespace
}  // namespace tandem
