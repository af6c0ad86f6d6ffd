#include "cli/program.h"
#include "model/version_1.h"

namespace tandem {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class CliModels : public ProgramTest {
 protected:
  CliModels() {
    file("train.csv", landscape(400, 1));
    file("test.csv", landscape(200, 2));
  }

  const std::string train = "tandem train --device cpu --hidden 12 -o m.tandem ";
};

TEST_F(CliModels, TestRowsThatBelieTheVerdictGiveAWarning) {
  const std::string fit = train + "train.csv --target side --columns x,y --effort quick --test ";
  file("unlike.csv", "x,y,side\n1000000000,0,out\n1000000001,490,in\n");
  EXPECT_THAT(succeed(fit + "unlike.csv").err, HasSubstr("on the test rows the model is no better than a constant"));
  EXPECT_THAT(succeed(fit + "test.csv").err, testing::Not(HasSubstr("no better")));
}

TEST_F(CliModels, AClassifierIsTrainedScoredAndApplied) {
  const Outcome trained = succeed(train + "train.csv --target side --columns x,y --test test.csv --json");
  EXPECT_THAT(trained.out, HasSubstr(R"("task":"classify","features":["x","y"])"));
  EXPECT_THAT(trained.out, testing::ContainsRegex(R"("device":"cpu",.*"solver":"pack")"));
  EXPECT_GT(trained.number("test_accuracy"), 0.93);
  EXPECT_EQ(succeed("tandem evaluate m.tandem test.csv --json").number("accuracy"), trained.number("test_accuracy"));

  file("new.csv", "y,x,name\n0,1000000000,middle\n490,1000000001,corner\n");
  EXPECT_EQ(succeed("tandem predict m.tandem new.csv --keep name,y").out,
            "name,y,prediction\nmiddle,0,in\ncorner,490,out\n");
  EXPECT_THAT(succeed("tandem predict m.tandem new.csv --probabilities").out,
              StartsWith("prediction,probability_in,probability_out\nin,"));
}

TEST_F(CliModels, AFileWithoutNamesIsMatchedByPosition) {
  succeed("tail -n +2 train.csv > a; tail -n +2 test.csv > b; cut -d, -f2,3 b > bare");
  succeed(train + "a --target -1 --ignore 0,3 --iterations 200 --validation b");
  EXPECT_GT(succeed("tandem evaluate m.tandem b --json").number("r2"), 0.99);
  EXPECT_EQ(succeed("tandem predict m.tandem bare").out, succeed("tandem predict m.tandem test.csv").out);
  EXPECT_TRUE(fails("tandem evaluate m.tandem bare", 1, "--labels FILE"));
}

TEST_F(CliModels, ImagesTakeTheirLabelsFromAnotherFile) {
  file("images.gz", gzipped(idx_file(0x08, {4, 1, 2}, "\xff\1\1\xff\xe0\2\2\xe0")));
  file("labels.gz", gzipped(idx_file(0x08, {4}, "\7\3\7\3")));
  const Outcome trained = succeed(train + "images.gz --labels labels.gz --iterations 20 --json");
  EXPECT_THAT(trained.out, HasSubstr(R"("labels":["3","7"],"scale":"image")"));
  EXPECT_EQ(succeed("tandem evaluate m.tandem images.gz --labels labels.gz --rows 1: --json").number("accuracy"), 1);
  succeed("tandem predict m.tandem images.gz -o out.npy");
  EXPECT_EQ(read_file(path("out.npy")), npy_file("'<i8'", "(4,)", raw_bytes<Index>({7, 3, 7, 3})));
}

TEST_F(CliModels, SeveralTargetsHaveAColumnEach) {
  file("m", version_1_regressor());
  EXPECT_EQ(succeed("printf 'x,y\\n14,1\\n' | tandem predict m -").out, "prediction_p,prediction_q\n170,-2\n");
}

TEST_F(CliModels, TheReasonForStoppingIsNamed) {
  const std::string run = train + "train.csv --target height --columns x,y --json ";
  EXPECT_THAT(succeed(run + "--iterations 3").out, HasSubstr(R"("stop_reason":"iteration_limit")"));
  EXPECT_THAT(succeed(run + "--target-loss 0.1").out, HasSubstr(R"("stop_reason":"target_loss")"));
  EXPECT_THAT(succeed(run + "--iterations 1000000 --time-limit 0.1").out, HasSubstr(R"("stop_reason":"time_limit")"));
}

TEST_F(CliModels, AnInterruptSavesTheBestModel) {
  // The bar is drawn on a terminal only, and its first loss shows that training has begun.
  const std::string start =
      "rm -f screen m.tandem\n"
      "script -qefc 'echo $$ > pid; exec " +
      train +
      "train.csv --target height --columns x,y "
      "--solver rprop --iterations 10000000 --time-limit 60' screen > /dev/null &\n"
      "until grep -qs 'left  loss' screen || ! kill -0 $!; do sleep 0.05; done\n";
  for (const auto& [signal, status] : {std::pair("INT", 130), {"TERM", 143}}) {
    EXPECT_EQ(shell(start + "kill -" + signal + " $(cat pid); wait $!").status, status);
    EXPECT_THAT(read_file(path("screen")), testing::ContainsRegex("stop reason +interrupted"));
    EXPECT_GT(succeed("tandem evaluate m.tandem test.csv --json").number("r2"), 0);
  }
}

TEST_F(CliModels, BadInputIsFoundBeforeTraining) {
  file("other.csv", "x,height\n1,2\n");
  file("gap.csv", "x,y,height\n1,,2\n");
  const std::string run = train + "train.csv --target height --columns x,y ";
  EXPECT_TRUE(fails(train + "train.csv --target height --columns id,x", 1, "'p0' is not a number"));
  EXPECT_TRUE(fails(train + "train.csv --target age", 1, "no column 'age'"));
  EXPECT_TRUE(fails(train + "train.csv --labels other.csv", 1, "other.csv has 1 row, but train.csv has 400"));
  EXPECT_TRUE(fails(run + "--test other.csv", 1, "other.csv has no column 'y'"));
  EXPECT_TRUE(fails(run + "--test gap.csv", 1, "gap.csv, line 2"));
  EXPECT_TRUE(fails(run + "-o absent/m.tandem", 1, "cannot write absent/m.tandem"));
  EXPECT_TRUE(fails(run + "--memory-limit 1K", 1, "bytes"));
  EXPECT_TRUE(fails("tandem predict train.csv test.csv", 1, "train.csv is not a Tandem file"));
  succeed(run + "--iterations 1 -o m.tandem");
  EXPECT_TRUE(fails("tandem predict m.tandem test.csv --ignore y", 1, "left out, test.csv has no column 'y'"));
}

}  // namespace
}  // namespace tandem
