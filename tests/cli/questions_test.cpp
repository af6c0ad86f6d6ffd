#include "cli/program.h"

namespace tandem {
namespace {

class QuestionsCommand : public ProgramTest {
 protected:
  void SetUp() override {
    succeed(R"(printf 'name,x,y\na,0,0\nb,3,4\nc,0,1\nd,50,50\n' >points.csv; printf 'y,x\n0,0\n-9,-9\n' >new.csv)");
  }
};

TEST_F(QuestionsCommand, ARadiusIsInclusiveAndAQueryWithNoneGetsOneLine) {
  const std::string search = "tandem neighbors points.csv new.csv --keep name --radius 5 ";
  EXPECT_EQ(succeed(search).out, "query,rank,row,distance,row_name\n0,0,0,0,a\n0,1,2,1,c\n0,2,1,5,b\n1,0,-1,,\n");
  EXPECT_EQ(succeed(search + "-k 2").out, "query,rank,row,distance,row_name\n0,0,0,0,a\n0,1,2,1,c\n1,0,-1,,\n");
  EXPECT_EQ(succeed(search + "--count").out, "query,count\n0,3\n1,0\n");
  EXPECT_EQ(succeed(search + "-o lists.npy && tandem inspect lists.npy --json").number("rows"), 4);
}

TEST_F(QuestionsCommand, MetricsAndBuffersAreChosenAndReported) {
  const std::string search = "tandem neighbors points.csv new.csv --ignore name -k 1 ";
  EXPECT_THAT(succeed(search + "--metric manhattan").out, testing::EndsWith("1,0,0,18\n"));
  EXPECT_THAT(succeed(search + "--metric chebyshev --box 10").out, testing::EndsWith("1,0,0,1\n"));
  EXPECT_EQ(succeed(search + "--chunks 3 --json -o found.csv").number("chunks"), 3);
  EXPECT_EQ(succeed("cat found.csv").out, succeed(search).out);
  EXPECT_TRUE(fails("printf '100,5\\n1,2\\n' | tandem neighbors - -k 1 --metric haversine", 1, "may be swapped"));
}

TEST_F(QuestionsCommand, ASavedIndexAnswersAsItsTableDidAndDamageIsFound) {
  for (const std::string how : {"--algorithm kd_tree", "--chunks 2", "--metric cosine"}) {
    const std::string table = "tandem neighbors points.csv --ignore name --rows 1: --scale standard " + how;
    EXPECT_EQ(succeed(table + " --save-index saved").out, "");
    EXPECT_EQ(succeed("tandem neighbors saved new.csv -k 2").out, succeed(table + " new.csv -k 2").out);
    EXPECT_EQ(succeed("tandem neighbors saved -k 2").out, succeed(table + " -k 2").out);
    succeed(table + " --save-index again && cmp saved again");
  }
  EXPECT_EQ(succeed("tandem inspect saved --json").number("rows"), 3);
  succeed("head -c -100 saved >cut; cp saved altered; printf x | dd of=altered bs=1 seek=2000 conv=notrunc");
  EXPECT_TRUE(fails("tandem neighbors cut new.csv -k 1", 1, "cut short"));
  EXPECT_TRUE(fails("tandem neighbors altered new.csv -k 1", 1, "checksum"));
  EXPECT_TRUE(fails("tandem neighbors saved --metric manhattan", 2, "settles"));
  EXPECT_TRUE(fails("tandem neighbors saved -k 1 --ignore 1", 2, "settles"));
  EXPECT_TRUE(fails("tandem predict saved new.csv", 1, "index"));
}

TEST_F(QuestionsCommand, FilesOfFormatVersion1StillOpen) {
  // Their rows are (x, x^2 mod 17) for x below 100, and "low" below 50. The index leaves out row 0, and wraps y at 17.
  const std::string files = (program_folder() / "test_data/version_1").string();
  succeed(R"(printf 'x,y\n4,0\n90,8\n' >asked.csv)");
  EXPECT_EQ(succeed("tandem neighbors '" + files + "/index.tandem' asked.csv -k 1").out,
            "query,rank,row,distance\n0,0,4,1\n1,0,90,0\n");
  EXPECT_EQ(succeed("tandem predict '" + files + "/knn.tandem' asked.csv").out, "prediction\nlow\nhigh\n");
}

TEST_F(QuestionsCommand, OutliersScoreTheFarRowHighest) {
  EXPECT_THAT(succeed("tandem outliers points.csv -k 2 --keep name | sort -t, -k2 -g | tail -n 1").out,
              testing::MatchesRegex("3,1[0-9.]*,d\n"));
  EXPECT_TRUE(fails("tandem outliers points.csv --ignore name", 1, "only 3 other rows"));
}

TEST_F(QuestionsCommand, ANeighbourModelVotesAndATieGoesToTheFirstLabel) {
  succeed("tandem train points.csv --target name --method knn -k 2 --scale none -o model");
  EXPECT_EQ(succeed("tandem predict model new.csv --probabilities | sed -n 2p").out, "a,0.5,0,0.5,0\n");
  EXPECT_TRUE(fails("tandem train points.csv --target name --method knn --hidden 4 -o other", 2, "method net"));
  EXPECT_TRUE(fails("tandem train points.csv --target name -k 2 -o other", 2, "method knn"));
}

TEST_F(QuestionsCommand, TenNeighboursReproduceThePublishedScores) {
  if (public_data().empty()) GTEST_SKIP() << "TANDEM_TEST_DATA is not set";
  struct Case {
    std::string files;
    int header_lines;
    std::string target, score;
    double expected, slack;  // Rounding, and where there are ties, the rule that breaks them.
  };
  for (const Case& c : {Case{"letter/letter-recognition.data", 0, "0", "accuracy", 0.9317, 1e-3},
                        {"magic/magic04.data", 0, "-1", "accuracy", 0.8247, 3e-4},
                        {"casp/CASP.csv", 1, "0", "r2", 0.5920, 3e-4},
                        {"wine-quality/winequality-white.csv", 1, "-1", "r2", 0.3591, 3e-4},
                        {"wine-quality/winequality-red.csv", 1, "-1", "r2", 0.3197, 3e-4}}) {
    const std::string split =
        "awk -v h=" + std::to_string(c.header_lines) +
        R"( 'NR <= h { print >"test"; print >"train"; next } { print >((NR - h) % 5 ? "train" : "test") }' ')";
    const Outcome outcome =
        succeed(split + (public_data() / "data" / c.files).string() + "'\ntandem train train --method knn --target " +
                c.target + " --test test -o model --json");
    EXPECT_NEAR(outcome.number("test_" + c.score), c.expected, c.slack) << c.files;
  }
}

}  // namespace
}  // namespace tandem
