#include <algorithm>

#include "model/fixtures.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

// Runs `work` with a callback, and returns the reports of `phase` after checking that they rise towards one total.
std::vector<Progress> rising_reports(std::string_view phase, const std::function<void(ProgressCallback)>& work) {
  std::vector<Progress> reports;
  work([&](const Progress& now) {
    if (now.phase == phase || !reports.empty()) reports.push_back(now);
    return true;
  });
  EXPECT_TRUE(std::ranges::is_sorted(reports, {}, &Progress::done));
  for (const Progress& report : reports)
    EXPECT_EQ(std::tie(report.phase, report.total), std::tie(phase, reports[0].total));
  return reports;
}

class TrainingProgress : public FileTest {};

TEST_F(TrainingProgress, RisesThroughRestartsAndFolds) {
  const Table all = table(landscape(100, 1));
  const Examples examples{all.select_columns({1, 2}), all.select_columns({4})};
  TrainOptions options{.hidden = {4}, .solver = "lbfgs", .iterations = 60, .restarts = 3, .compute = {"cpu"}};
  const std::vector<Progress> restarts = rising_reports("training", [&](ProgressCallback progress) {
    options.progress = std::move(progress);
    train(examples, options);
  });
  ASSERT_FALSE(restarts.empty());
  EXPECT_EQ(restarts.back().total, 180);
  EXPECT_GE(restarts.back().done, 120);

  for (TrainOptions own : {options, TrainOptions{.method = Method::knn}}) {
    const std::vector<Progress> folds = rising_reports("cross-validating", [&](ProgressCallback progress) {
      own.progress = std::move(progress);
      cross_validate(examples, 4, own);
    });
    ASSERT_FALSE(folds.empty());
    EXPECT_EQ(folds.front().done, 0);
    EXPECT_GE(4 * folds.back().done, 3 * folds.back().total);
  }
}

}  // namespace
}  // namespace tandem
