#include "tandem/report/internal/verdict.h"

#include "model/fixtures.h"
#include "model/model.h"
#include "tandem/report/internal/html.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// What a default training might give. Its model is a regressor, or a classifier of these labels.
Training judged_training(const HeldOutScore& held_out, bool beats_constant, const std::vector<std::string>& labels = {},
                         Index rows = 200) {
  Preprocessor preprocessor{.task = labels.empty() ? Task::regress : Task::classify, .labels = labels};
  preprocessor.targets.positions = {1};
  preprocessor.targets.names = {"<height>"};
  const Index outputs = preprocessor.outputs();
  ModelState state{preprocessor, Loss::squared, Ensemble(10, Network("dense(" + std::to_string(outputs) + ")", 1))};
  state.held_out = held_out;

  Random random(1);
  const Matrix truth(rows, outputs, Dtype::float64);
  const Matrix predicted = truth.create();
  truth.generate([&](Index row, Index col) {
    return labels.empty() ? random.uniform() : row % outputs == col ? 1 : 0;
  });
  predicted.generate([&](Index row, Index col) { return 0.3 * truth.at(row, col) + 0.7 * random.uniform(); });
  return {.model = Model(state),
          .solver = "pack",
          .rows = rows,
          .validation_rows = rows,
          .summary = {.history = {{.loss = 1, .validation_loss = 1}}, .last = {.loss = 0.5, .validation_loss = 0.6}},
          .folds = 5,
          .candidates = {{"poor", 0.2, 0}, {"<second>", 0.7, 0.25}, {"fair", 0.5, 0}, {"first", 0.6, 0.75}},
          .held_out_rows = HeldOutRows{truth, predicted, beats_constant}};
}

std::string page_of(const Training& training) {
  Page page("A training");
  page.add_held_out(training);
  page.add_candidates(training);
  page.add_traces(training);
  return page.html();
}

TEST(Verdicts, SetTheScoreBesideAConstantAndALinearModel) {
  EXPECT_THAT(verdict_of(judged_training({0.9999871, -0.003, 0.7}, true)),
              ElementsAre("The model beats a constant and a linear model.",
                          "On held-out rows it has R squared 0.999987, beside -0.003 for a constant and 0.700 for a "
                          "linear model (1 is perfect)."));
  EXPECT_THAT(verdict_of(judged_training({0.68, 0.693, 0.69}, false, {"a", "b"})),
              ElementsAre("The model is no better than a constant.",
                          "On held-out rows it has log loss 0.680, beside 0.693 for a constant and 0.690 for a linear "
                          "model (0 is perfect)."));
  EXPECT_THAT(verdict_of(judged_training({0.502, 0, 0.5}, true))[0], HasSubstr("about as good as a linear model"));
  EXPECT_THAT(verdict_of(judged_training({0.4, 0, 0.5}, true))[0], HasSubstr("a linear model does better"));
  EXPECT_THAT(verdict_of(judged_training({0.4, 0.7, 0.5}, true, {"a", "b"}))[0], HasSubstr("and a linear model"));
}

TEST(Verdicts, RankTheCandidatesByShareAndThenByScore) {
  const auto names = [](const Training& training) {
    std::string all;
    for (const Candidate& candidate : ranked_candidates(training)) all += candidate.name + ' ';
    return all;
  };
  EXPECT_EQ(names(judged_training({}, true)), "first <second> fair poor ");
  EXPECT_EQ(names(judged_training({}, true, {"a", "b"})), "first <second> poor fair ");
  EXPECT_EQ(describe_kept(judged_training({}, true)),
            "The model has 10 networks, from 2 of the 4 candidates tried on 5 folds.");
}

TEST(Verdicts, OpenThePageOfARegressor) {
  const std::string html = page_of(judged_training({0.9, 0, 0.7}, true));
  std::size_t at = 0;
  for (const char* part : {R"(<p class="good">The model beats)", "RMSE", "&#60;height&#62;: residuals", "75.0%",
                           "&#60;second&#62;", "Loss", "round"}) {
    at = html.find(part, at);
    ASSERT_NE(at, std::string::npos) << part;
  }
}

TEST(Verdicts, OpenThePageOfAClassifier) {
  const Training training = judged_training({0.7, 0.7, 0.7}, false, {"no", "<b>yes"});
  const std::string html = page_of(training);
  const Score score = score_of(training.held_out_rows.value_or(HeldOutRows{}), training.model);
  const std::string auc = std::to_string(score.auc.value_or(NAN) + 5e-4);
  std::size_t at = 0;
  for (const std::string& part : std::vector<std::string>{R"(<p class="bad">The model is no better)", "ROC",
                                                          "&#60;b&#62;yes: AUC " + auc.substr(0, 5), "Calibration",
                                                          "true \\ predicted", "Candidates", "Loss"}) {
    at = html.find(part, at);
    ASSERT_NE(at, std::string::npos) << part;
  }
  EXPECT_THAT(html, Not(HasSubstr("<b>")));
}

TEST(Verdicts, MakeASmallPageOfManyRows) {
  EXPECT_LT(page_of(judged_training({}, true, {}, 16'000)).size(), 100'000);
  EXPECT_LT(page_of(judged_training({}, true, {"a", "b", "c", "d", "e", "f", "g"}, 16'000)).size(), 100'000);
}

TEST(Verdicts, AreLeftOutWithoutHeldOutRows) {
  Training training = judged_training({}, true);
  ModelState state = state_of(training.model);
  state.held_out.reset();
  training.model = Model(state);
  training.held_out_rows.reset();
  EXPECT_THAT(verdict_of(training), testing::IsEmpty());
  EXPECT_THAT(page_of(training), testing::AllOf(Not(HasSubstr("held-out rows")), Not(HasSubstr("R squared"))));
}

}  // namespace
}  // namespace tandem
