// Training on tables as they really come: with weights, categories, gaps and oddities.

#include <fmt/core.h>

#include "cli/program.h"

namespace tandem {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class CliTables : public ProgramTest {
 protected:
  // y = 3 a + 20 for each step of the colour. b is noise, and w is 1 or 2.
  CliTables() {
    Random random(0);
    std::string text = "a,b,colour,w,y\n";
    for (Index row = 0; row < 150; ++row) {
      const double a = 10 * random.uniform();
      text += std::to_string(a) + "," + std::to_string(random.uniform()) +
              std::array{",red,", ",green,", ",blue,"}[row % 3] + std::to_string(1 + row % 2) + "," +
              std::to_string(3 * a + 20 * static_cast<double>(row % 3)) + "\n";
    }
    file("t.csv", text);
  }

  std::vector<double> numbers(const std::string& commands) const { return numbers_of(table(succeed(commands).out)); }

  const std::string train = "tandem train --device cpu -o m --json --target y ";
  const std::string linear = " --net 'dense(1)' --solver lm ";
};

TEST_F(CliTables, TextColumnsAreCategories) {
  EXPECT_THAT(succeed(train + "t.csv --ignore w --test t.csv" + linear).out, HasSubstr(R"("categorical":["colour"])"));
  file("new.csv", "colour,b,a\nblue,0,1\nred,5,2\n");
  EXPECT_THAT(numbers("tandem predict m new.csv"), testing::Pointwise(testing::DoubleNear(1e-4), {43, 6}));
  EXPECT_THAT(numbers("tandem predict m new.csv --derivatives --rows 0:1"),
              testing::Pointwise(testing::DoubleNear(1e-4), {43, 3, 0, 0}));
  EXPECT_TRUE(fails("echo -e 'a,b,colour\\n1,1,pink' | tandem predict m - -o p.csv", 1,
                    "no training row has the category 'pink'"));
  EXPECT_THAT(succeed(train + "t.csv --categorical w" + linear).out, HasSubstr(R"("categorical":["colour","w"])"));
}

TEST_F(CliTables, MissingValuesAreRefusedDroppedOrFilled) {
  succeed("(cat t.csv; echo NA,0,red,1,15; echo 1,0,,1,23; echo 1,0,red,1,) > gaps.csv");
  EXPECT_TRUE(fails(train + "gaps.csv" + linear, 1,
                    "gaps.csv has 3 problems:\n  - line 152, column 0 ('a'): the value is missing"));
  const Outcome dropped = succeed(train + "gaps.csv --missing drop --test gaps.csv" + linear);
  EXPECT_EQ(dropped.number("dropped_rows"), 3);
  EXPECT_EQ(dropped.number("test_rows"), 150);
  EXPECT_EQ(succeed("tandem evaluate m gaps.csv --missing drop --json").number("dropped_rows"), 3);

  const Outcome filled = succeed(train + "gaps.csv --missing fill" + linear);
  EXPECT_EQ(filled.number("dropped_rows"), 1);
  EXPECT_EQ(filled.number("filled_cells"), 2);
  EXPECT_NEAR(numbers("echo -e 'a,b,colour,w\\n?,0,pink,1' | tandem predict m -").at(0), 35, 1.5);
}

TEST_F(CliTables, WeightsCountAsRepeatedRows) {
  const std::string options =
      " --columns a,b --hidden 3 --solver lbfgs --iterations 10 --dtype float64 -C 1 >&2; tandem predict m t.csv";
  const std::vector<double> repeated =
      numbers("(cat t.csv; grep ,2, t.csv) > twice.csv; " + train + "twice.csv" + options);
  EXPECT_THAT(numbers(train + "t.csv --weights w" + options), testing::Pointwise(testing::DoubleNear(1e-8), repeated));
  EXPECT_TRUE(fails("sed s/,2,/,-2,/ t.csv | " + train + "- --weights w", 1,
                    "line 3, column 3 ('w'): a weight cannot be negative"));
}

TEST_F(CliTables, ClassWeightsMoveTheProbabilities) {
  file("same.csv", "x,y\n1,rare\n1,usual\n1,usual\n1,usual\n");
  for (const auto& [weights, rare] : {std::pair{"usual=1", 0.25}, {"balanced", 0.5}, {"rare=9", 0.75}}) {
    succeed(train + "same.csv --net 'dense(2)' --solver lbfgs --class-weights " + weights);
    EXPECT_NEAR(numbers("tandem predict m same.csv --probabilities | cut -d, -f2").at(0), rare, 1e-3);
  }
}

TEST_F(CliTables, HubersLossShrugsOffAnOutlier) {
  succeed("(cat t.csv; echo 10,0,red,1,900) > wild.csv");
  const auto error = [&](const std::string& loss) {
    return succeed(train + "wild.csv --test t.csv" + linear + loss).number("test_rmse");
  };
  EXPECT_LT(error("--loss huber --huber-delta 0.01"), error("") / 100);
}

TEST_F(CliTables, FoldsAndImportancesAreReported) {
  const Outcome trained = succeed(train + "t.csv --ignore w --folds 3" + linear);
  EXPECT_GT(trained.number("folds_r2"), 0.9999);
  EXPECT_THAT(trained.out, HasSubstr(R"({"fold":2,"rows":50,)"));
  EXPECT_THAT(succeed("tandem evaluate m t.csv --importance --json").out,
              testing::ContainsRegex(R"("feature":"colour".*"feature":"a".*"feature":"b")"));
}

TEST_F(CliTables, AnEnsembleHasASpreadThatGrowsAwayFromTheData) {
  file("new.csv", "a,b,colour,w\n5,0.5,red,1\n60,9,red,1\n");
  for (const std::string solver : {"rprop", "lbfgs"}) {
    const std::string run = train + "t.csv --hidden 6 --iterations 200 --solver " + solver;
    EXPECT_EQ(succeed(run + " --ensemble 4 --restarts 6").number("ensemble"), 4);
    EXPECT_THAT(succeed("tandem predict m new.csv").out, StartsWith("prediction,spread\n"));
    const std::vector<double> found = numbers("tandem predict m new.csv");
    EXPECT_NEAR(found.at(0), 15, 2);
    EXPECT_GT(found.at(3), 5 * found.at(1));
    // The first network is the same, and with these seeds it is not always the best.
    double gain = 0;
    for (const std::string seed : {" --seed 1", " --seed 2", " --seed 3"}) {
      const double step = succeed(run + seed).number("loss") - succeed(run + seed + " --restarts 6").number("loss");
      EXPECT_GE(step, -1e-9);
      gain += step;
    }
    EXPECT_GT(gain, 1e-9);
  }
}

TEST_F(CliTables, TrainingGoesOnFromAModel) {
  const double first = succeed(train + "t.csv --hidden 4 --solver lbfgs --iterations 5 && mv m first").number("loss");
  EXPECT_EQ(succeed(train + "t.csv --start first --solver lbfgs --iterations 0").number("loss"), first);
  EXPECT_LT(succeed(train + "t.csv --start first --solver lbfgs --iterations 20").number("loss"), first / 2);
  EXPECT_TRUE(fails(train + "t.csv --start first --scale none", 2, "keeps its own scale, standard"));

  file("narrow.svm", "0.5 1:1 2:2\n1.5 1:2 2:1\n");
  file("wide.svm", "0.5 1:1 3:2\n1.5 1:2 2:1\n");
  EXPECT_THAT(succeed("tandem train narrow.svm -o first && tandem train wide.svm --start first -o m").err,
              HasSubstr("wide.svm: left out its last 1 of 3 columns"));
}

TEST_F(CliTables, AKilledRunResumesToTheSameBytes) {
  const std::string run = train + "t.csv --hidden 8 --ensemble 2 --solver lbfgs --iterations 150 ";
  succeed(run + "&& mv m whole");
  succeed(run + "--checkpoint c --checkpoint-seconds 0 & until test -e c; do :; done; kill -9 $!; wait; rm -f m");
  succeed(run + "--resume c && cmp m whole");
  EXPECT_THAT(succeed("tandem inspect c").out, HasSubstr("Tandem checkpoint"));
  EXPECT_TRUE(fails(run + "--resume c --rows 0:100", 1, "c is of a training with other data"));
  EXPECT_TRUE(fails(run + "--resume c --iterations 9", 2, "c is of a training with other settings"));
}

TEST_F(CliTables, OddTablesGiveASensibleModelOrANamedError) {
  file("constant.csv", "a,b,y\n1,7,5\n2,7,5\n3,7,5\n");
  file("single.csv", "a,y\n1,5\n");
  file("twins.csv", "a,b,y\n1,1,5\n2,2,6\n3,3,7\n4,4,8\n5,5,9\n");
  file("huge.csv", "a,y\n1e15,5\n1000000000000001,6\n1000000000000002,7\n1000000000000003,8\n");
  for (const std::string solver : {"auto", "lm", "lm --bayesian", "lbfgs", "rprop", "newton", "quickprop"}) {
    for (const std::string name : {"constant", "single", "twins", "huge"}) {
      const std::string options = solver == "auto" ? "" : " --hidden 4 --iterations 500 --solver " + solver;
      succeed(fmt::format("{}{}.csv{}", train, name, options));
      EXPECT_NEAR(numbers("tandem predict m " + name + ".csv").at(0), 5, 0.5) << solver << " on " << name;
    }
  }
  EXPECT_TRUE(fails(train + "constant.csv --task classify", 1, "every row has the label '5'"));
}

}  // namespace
}  // namespace tandem
