// The ways to name an output or an input, and inputs that are endless, vast or made to steer a terminal.

#include "cli/program.h"
#include "tandem/io/share.h"

namespace tandem {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class FileNames : public ProgramTest {
 protected:
  void SetUp() override { file("rows.csv", "x,y\n0,0\n3,4\n"); }

  const std::string search = "tandem neighbors rows.csv -k 1 --device cpu --quiet ";
  const std::string train = "tandem train rows.csv --target y --solver rprop --iterations 1 --hidden 2 --device cpu ";
  const std::string found = "query,rank,row,distance\n0,0,1,5\n1,0,0,5\n";
};

TEST_F(FileNames, DescriptorsAreAddedTo) {
  succeed("ln -s /dev/stdout link");
  for (const std::string output : {"/dev/stdout >>log", "/dev/fd/5 5>>log", "/proc/self/fd/1 >>log", "link >>log"}) {
    EXPECT_EQ(succeed("echo old >log; " + search + "-o " + output + "; cat log").out, "old\n" + found) << output;
  }
  EXPECT_EQ(succeed("echo old; " + search + "-o /dev/stdout; echo new").out, "old\n" + found + "new\n");
  EXPECT_THAT(succeed("echo old >&2; " + train + "-o m --log /dev/stderr").err,
              testing::AllOf(StartsWith("old\n"), HasSubstr("\niteration,seconds,loss")));
}

TEST_F(FileNames, PipesTakeResultsAndModels) {
  EXPECT_EQ(succeed(search + "-o /dev/stdout | cat").out, found);
  EXPECT_EQ(succeed(search + "-o >(gzip >found.gz); wait $!; zcat found.gz").out, found);
  EXPECT_EQ(succeed("mkfifo pipe pipe.npz; cat pipe & " + search + "-o pipe; wait").out, found);
  succeed(train + "-o /dev/stdout | cat >piped && " + train + "-o named && cmp piped named");
  succeed(train + "-o /dev/null --log /dev/null");
  EXPECT_TRUE(fails("timeout 20 " + search + "-o pipe.npz", 1, "must be a regular file"));
  EXPECT_TRUE(fails(search + "-o /dev/stdout --json", 2, "--json takes standard output"));
  EXPECT_TRUE(fails(train + "-o m --checkpoint /dev/null", 2, "a checkpoint is replaced"));
  EXPECT_TRUE(fails(search + "-o /dev/fd/77", 1, "cannot write /dev/fd/77"));
}

TEST_F(FileNames, LinksAreFollowedAndRightsKept) {
  succeed("mkdir sub; ln -s ../target sub/second; ln -s sub/second first; " + search + "-o first; test -L first");
  EXPECT_EQ(read_file(path("target")), found);
  succeed("chmod 640 target; chown 123:456 target; rights() { stat -c '%a %u %g' target; }; old=$(rights); " + search +
          "-o first && test \"$old\" = \"$(rights)\"; ln -s loop loop");
  EXPECT_TRUE(fails(search + "-o loop", 1, "cannot write loop: Too many levels"));
}

TEST_F(FileNames, NoFileIsLostToAnOutput) {
  succeed("echo old | tee kept >log; chmod 444 kept; ln rows.csv twin; ln -s later early");
  for (const std::string& command : {search + "-o kept", search + "--save-index kept", train + "-o m --log kept",
                                     train + "-o m --checkpoint kept", search + "--report kept"}) {
    EXPECT_TRUE(fails(command, 1, "cannot write kept: it is read-only"));
  }
  EXPECT_TRUE(fails(search + "-o twin", 2, "also an input"));
  EXPECT_TRUE(fails(search + "-o /dev/stdout >>rows.csv", 2, "also an input"));
  EXPECT_TRUE(fails(search + "-o /dev/stdin <log", 1, "only for reading"));
  EXPECT_TRUE(fails(train + "-o m --log log >>log", 2, "log is also where /dev/stdout leads"));
  EXPECT_TRUE(fails(train + "-o early --log later", 2, "two outputs"));
  EXPECT_EQ(read_file(path("kept")) + read_file(path("log")), "old\nold\n");
}

TEST_F(FileNames, AnInputThatIsCutShortDuringTheRunIsNamed) {
  succeed("mkfifo queries; yes \"1,2$(printf %60000s)\" | head -600 >large.csv; true");
  // The queries are opened after the reference rows, and before those are parsed.
  EXPECT_TRUE(fails("{ exec 3>queries; : >large.csv; echo 1,2 >&3; } & tandem neighbors large.csv queries -o out.csv",
                    1, "large.csv was changed or cut short"));
}

TEST_F(FileNames, FilesOfRanksThatAreNotThereAreNeverLeftOut) {
  succeed("mkdir d0 d12; for name in a0.csv d0/b.csv d12/b.csv c07 c37; do cp rows.csv $name; done");
  EXPECT_EQ(TableShare(path("a{rank}.csv"), {}, {}).rows(), 2);
  EXPECT_TRUE(fails("tandem neighbors 'd{rank}/b.csv'", 1, "d12/b.csv would be left out"));
  EXPECT_TRUE(fails("tandem neighbors 'c{rank}7'", 1, "c37 would be left out"));
  EXPECT_THAT(succeed(search + "-o 'c{rank}7'").err, HasSubstr("c37 is no part of this result"));
}

TEST_F(FileNames, EndlessInputIsRefused) {
  EXPECT_TRUE(fails("tandem inspect /dev/zero", 1, "/dev/zero seems endless"));
  EXPECT_TRUE(fails("tandem predict /dev/zero rows.csv", 1, "/dev/zero seems endless"));
  EXPECT_TRUE(fails("tandem inspect - < <(echo x,y; yes 1,2 2>&-)", 1, "standard input seems endless"));
  EXPECT_TRUE(fails("tandem inspect /dev/urandom", 1, "not UTF-8 text or a format that Tandem knows"));
}

TEST_F(FileNames, OneLongTextIsNotPaddedInEveryRow) {
  succeed("{ echo x,note; printf '0,%0100000d\\n' 0 | tr 0 a | sed s/a/0/; seq -f %g,short 3000; } >notes.csv");
  for (const std::string name : {"out.npz", "out.npy"}) {
    EXPECT_TRUE(fails("tandem neighbors notes.csv -k 1 --keep note -o " + name, 1,
                      "notes.csv, line 2, column 1 ('note'): the text has 100000 characters"));
  }
}

TEST_F(FileNames, AWideSparseFileIsInspectedByItsValuesAndNotFilledWithZeros) {
  succeed("for row in $(seq 1000); do echo $((row % 2)) 7:1 400000:$row; done >wide.svm");
  const Outcome inspected = succeed("tandem inspect wide.svm --json");
  EXPECT_EQ(inspected.number("columns_of_zeros"), 399'998);
  EXPECT_THAT(inspected.out, HasSubstr(R"("name":"399999","type":"real","min":1.0,"max":1000.0)"));
  for (const std::string command : {"train -o m", "train --method knn -o m", "neighbors", "outliers"}) {
    EXPECT_TRUE(fails("timeout -s KILL 60 tandem " + command + " wide.svm", 1, "400000 columns but only 2000 values"));
  }
}

TEST_F(FileNames, APlyFileIsSearchedByItsPositions) {
  file("points.ply",
       "ply\nformat ascii 1.0\nelement vertex 2\nproperty uchar red\nproperty float x\nproperty float y\n"
       "property float z\nproperty float nx\nend_header\n0 0 0 0 0\n12 3 4 0 1\n");
  const std::string command = "tandem neighbors points.ply -k 1 ";
  EXPECT_EQ(succeed(command).out, found);
  EXPECT_THAT(succeed(command + "--columns x,y,red").out, HasSubstr("0,0,1,13\n"));
  EXPECT_THAT(succeed(command + "--ignore x").out, HasSubstr("0,0,1,4\n"));
}

TEST_F(FileNames, NoTextSteersTheTerminal) {
  const std::string odd = "\xc2\x9b\xe2\x80\xae";  // NOLINT(misc-misleading-bidirectional)
  file(odd, "x" + odd + ",y\n# note\n0,a" + odd + "\n1,b\n");
  const std::string predict = "tandem predict m " + odd + " --probabilities";
  for (const std::string& command :
       {"tandem inspect " + odd, "tandem inspect --json " + odd, "tandem inspect absent" + odd,
        "tandem neighbors -k 1 " + odd, "tandem inspect rows.csv --" + odd,
        "tandem train --target y --solver rprop --iterations 1 -o m " + odd, "tandem evaluate m " + odd,
        "script -qec '" + predict + "' /dev/null"}) {
    const Outcome outcome = shell(command);
    EXPECT_THAT(outcome.out + outcome.err, testing::AllOf(HasSubstr("9b\\u202e"), Not(HasSubstr(odd.substr(0, 2))),
                                                          Not(HasSubstr(odd.substr(2)))));
  }
  EXPECT_THAT(succeed(predict).out, HasSubstr("probability_a" + odd));
}

}  // namespace
}  // namespace tandem
