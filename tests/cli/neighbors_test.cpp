#include <numeric>
#include <sstream>

#include "cli/program.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CliNeighbors : public ProgramTest {
 protected:
  CliNeighbors() {
    file("towns.csv", "name,x,y\nAsh,0,0\n\"Elm, Upper\",3,4\nOak,0,1\nYew,6,8\n");
    file("visits.csv", "Y,id,X\n8,007,6\n0,=1+1,0\n");
  }

  // Row i is a query if i % 5 == 4, and the others are the reference.
  double mean_tenth_distance(const std::string& name, const std::string& label_column) const {
    std::istringstream lines(read_file(public_data() / "data" / name));
    std::array<std::string, 2> sides;
    Index row = 0;
    for (std::string line; std::getline(lines, line); ++row) sides[row % 5 == 4 ? 1 : 0] += line + '\n';
    file("reference", sides[0]);
    file("queries", sides[1]);
    succeed("tandem neighbors reference queries --scale standard -o out.csv --ignore " + label_column);
    const std::vector<double> tenth = numbers_of(read_table(path("out.csv")).where(1, "9").select_columns({3}));
    return std::accumulate(tenth.begin(), tenth.end(), 0.0) / static_cast<double>(tenth.size());
  }
};

TEST_F(CliNeighbors, EachRowIsSearchedAmongTheOthers) {
  for (const std::string algorithm : {"kd_tree", "brute"}) {
    const Outcome outcome = succeed("tandem neighbors towns.csv -k 1 --ignore name --algorithm " + algorithm);
    EXPECT_EQ(outcome.out, "query,rank,row,distance\n0,0,2,1\n1,0,2,4.242640687119285\n2,0,0,1\n3,0,1,5\n");
    EXPECT_THAT(outcome.err, HasSubstr("algorithm  " + algorithm));
  }
}

TEST_F(CliNeighbors, QueriesAreMatchedByNameAndKeptColumnsStayText) {
  const Outcome outcome = succeed("tandem neighbors towns.csv visits.csv -k 2 --keep name,id --quiet");
  EXPECT_EQ(outcome.out,
            "query,rank,row,distance,query_id,row_name\n"
            "0,0,3,0,007,Yew\n0,1,1,5,007,\"Elm, Upper\"\n1,0,0,0,'=1+1,Ash\n1,1,2,1,'=1+1,Oak\n");
  EXPECT_EQ(outcome.err, "");
}

TEST_F(CliNeighbors, ChosenRowsKeepTheirNumbersInTheFile) {
  EXPECT_EQ(succeed("tandem neighbors towns.csv visits.csv -k 1 --columns x,y --rows 2: --query-rows 1: "
                    "--query-columns 2,0")
                .out,
            "query,rank,row,distance\n1,0,2,1\n");
}

TEST_F(CliNeighbors, ArraysHaveARowForEachQuery) {
  const Outcome outcome = succeed("tandem neighbors towns.csv visits.csv -k 2 --columns 1: -o out.npy --json");
  EXPECT_EQ(outcome.number("queries"), 2);
  EXPECT_THAT(numbers_of(read_table(path("out.npy"))), ElementsAre(3, 1, 0, 5, 0, 2, 0, 1));
  succeed("tandem neighbors towns.csv -k 1 --columns 1: --dtype float32 -o out.npz");
  EXPECT_THAT(read_file(path("out.npz")),
              testing::AllOf(HasSubstr("indices.npy"), HasSubstr("'<f4', 'fortran_order': False, 'shape': (4,1,)")));
}

TEST_F(CliNeighbors, NoQueriesGiveAHeaderAlone) {
  file("none.csv", "x,y\n");
  EXPECT_EQ(succeed("tandem neighbors towns.csv none.csv -k 1 --ignore 0").out, "query,rank,row,distance\n");
}

TEST_F(CliNeighbors, BadInputIsOneLineAndLeavesNoFile) {
  file("ragged.csv", "x,y\n1,2\n3\n");
  file("wide.csv", "1,2,3,4\n");
  file("many.csv", landscape(5000, 1));
  const std::string search = "tandem neighbors -k 1 -o out.npz ";
  EXPECT_TRUE(fails(search + "absent.csv", 1, "cannot open absent.csv"));
  EXPECT_TRUE(fails(search + "towns.csv", 1, "line 2, column 0 ('name'): 'Ash' is not a number"));
  EXPECT_TRUE(fails(search + "towns.csv ragged.csv --ignore name", 1, "ragged.csv, line 3: 1 field"));
  EXPECT_TRUE(fails(search + "towns.csv wide.csv --ignore name", 1, "4 columns where 2 are needed"));
  EXPECT_TRUE(fails(search + "towns.csv visits.csv --keep age", 1, "no column 'age'"));
  EXPECT_TRUE(fails(search + "towns.csv --ignore name -k 4", 1, "towns.csv has only 3 other rows"));
  EXPECT_TRUE(fails(search + "towns.csv --ignore name --device cuda:99", 1, "cuda"));
  EXPECT_TRUE(fails(search + "many.csv --columns x,y --memory-limit 1K", 1, "bytes"));
  EXPECT_TRUE(fails("ulimit -f 8; " + search + "many.csv --columns x,y --device cpu", 1, "cannot write out.npz"));
  EXPECT_TRUE(fails(search + "towns.csv -o absent/out.csv", 1, "cannot write absent/out.csv"));
  EXPECT_TRUE(fails(search + "towns.csv -o towns.csv", 2, "also an input"));
}

TEST_F(CliNeighbors, AClosedPipeEndsTheRunQuietly) {
  file("many.csv", landscape(20'000, 1));
  const Outcome outcome = succeed("tandem neighbors many.csv --columns x,y | head -n 1");
  EXPECT_EQ(outcome.out, "query,rank,row,distance\n");
  EXPECT_EQ(outcome.err, "");
}

TEST_F(CliNeighbors, AFeatureDoesNotStandInForATargetOfAnotherCase) {
  file("known.csv", "y,Y\n1,5\n2,3\n3,6\n");
  file("new.csv", "y\n1\n2\n");
  succeed("tandem train known.csv --target Y --method knn -k 1 -o model.tandem");
  EXPECT_THAT(succeed("! tandem evaluate model.tandem new.csv").err, testing::HasSubstr("which column is the target"));
}

TEST_F(CliNeighbors, ReproducesScikitLearnOnLetterAndMagic) {
  if (public_data().empty()) GTEST_SKIP() << "TANDEM_TEST_DATA is not set";
  EXPECT_NEAR(mean_tenth_distance("letter/letter-recognition.data", "0"), 1.448509, 5e-7);
  EXPECT_NEAR(mean_tenth_distance("magic/magic04.data", "-1"), 0.917616, 5e-7);
}

}  // namespace
}  // namespace tandem
