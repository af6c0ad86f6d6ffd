#include "cli/program.h"

namespace tandem {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// Noisy images of 6 x 8 x 2. Label 0 has a bright row, 1 a bright column, and 2 a bright row in the other channel.
struct Stripes {
  Stripes(Index count, std::uint64_t seed) {
    Random random(seed);
    for (Index image = 0; image < count; ++image) {
      labels.push_back(static_cast<double>(image % 3));
      const Index place = random.below(6);
      for (Index at = 0; at < 96; ++at) {
        const bool is_bright = at % 2 == image % 3 / 2 && (image % 3 == 1 ? at / 2 % 8 : at / 16) == place;
        pixels += static_cast<char>(random.below(50) + (is_bright ? 200 : 0));
      }
    }
  }

  std::uint32_t count() const { return static_cast<std::uint32_t>(labels.size()); }

  // As simpleNN's files have them: a channel after another, in a matrix that is stored by columns.
  std::vector<double> planes() const {
    std::vector<double> values;
    for (Index col = 0; col < 96; ++col) {
      for (Index row = 0; row < count(); ++row) {
        values.push_back(static_cast<unsigned char>(pixels[row * 96 + col % 48 * 2 + col / 48]));
      }
    }
    return values;
  }

  std::string pixels;
  std::vector<double> labels;
};

class CliImages : public ProgramTest {
 protected:
  CliImages() {
    save("train", Stripes(120, 1));
    save("test", Stripes(30, 2));
    file("net.config",
         "L = 2; LC = 1; LF = 1;\nht_input = 6; wd_input = 8; ch_input = [2, 6];\n"
         "wd_filter = 3; wd_pad_added = 1; strides = 1; wd_subimage_pool = 2;\nfull_neurons = 3;\n");
  }

  void save(const std::string& name, const Stripes& images) const {
    file(name + ".idx", idx_file(0x08, {images.count(), 6, 8, 2}, images.pixels));
    file(name + ".npy", npy_file("'<f8'", "(" + std::to_string(images.count()) + ",)", raw_bytes(images.labels)));
    file(name + ".mat", mat_file({{"Z", images.count(), images.planes()}, {"y", 1, images.labels}}));
  }

  const std::string train = "tandem train --device cpu -o m.tandem --json ";
  const std::string net = " --net-file net.config -C 10 --curvature-rows 60 ";
};

TEST_F(CliImages, AnArrayMayHaveItsChannelsFirst) {
  const std::string last = Stripes(30, 2).pixels;
  std::string first;
  for (Index at = 0; at < std::ssize(last); ++at) first += last[at / 96 * 96 + at % 48 * 2 + at % 96 / 48];
  file("first.npy", npy_file("'|u1'", "(30, 2, 6, 8)", first));
  const std::string options = " --labels test.npy --net 'conv(2,kernel=3) dense(3)' --solver newton --iterations 2";
  const Outcome trained = succeed(train + "first.npy" + options);
  EXPECT_THAT(trained.out, HasSubstr(R"("shape":"6 x 8 x 2","pixel_order":"chw")"));
  EXPECT_EQ(succeed(train + "test.idx" + options).number("loss"), trained.number("loss"));
  EXPECT_EQ(succeed("tandem predict m.tandem first.npy --probabilities").out,
            succeed("tandem predict m.tandem test.idx --probabilities").out);

  file("either.npy", npy_file("'|u1'", "(30, 2, 2, 24)", first));
  EXPECT_TRUE(fails(train + "either.npy" + options, 2, "may have 2 channels or 24; give the pixel order"));
}

TEST_F(CliImages, AnArrayOfImagesGetsTheDefaultForImages) {
  const std::string on_array = train + "train.idx --labels train.npy --effort quick ";
  const Outcome trained = succeed(on_array + "--test test.idx --test-labels test.npy --log log.csv");
  EXPECT_THAT(trained.out, HasSubstr(R"("solver":"recipe","effort":"quick","shift":)"));
  EXPECT_THAT(trained.out, HasSubstr(R"("products":"float32")"));
  EXPECT_EQ(trained.number("test_accuracy"), 1);
  EXPECT_EQ(trained.number("held_out_rows"), 24);
  EXPECT_EQ(read_table(path("log.csv")).rows(), trained.number("iterations") + 1);
  EXPECT_THAT(succeed(on_array + "--shift 1 --flip").out, HasSubstr(R"("shift":1,"flip":true)"));
  EXPECT_THAT(succeed(on_array + "--shift 0 --no-flip --no-tf32").out, HasSubstr(R"("shift":0,"flip":false)"));
  EXPECT_THAT(succeed(on_array + "--hidden 4 --iterations 1").out, HasSubstr(R"("solver":"pack")"));
  EXPECT_TRUE(fails(on_array + "--flip --no-flip", 2, "either --flip or --no-flip"));
  EXPECT_TRUE(fails(on_array + "--tf32 --no-tf32", 2, "either allow tf32 or forbid it"));
}

TEST_F(CliImages, AConfigFileAloneMeansSimpleNnsMethodAndDefaults) {
  succeed(train + "train.mat --net-file net.config --iterations 3");
  const std::string by_config = read_file(path("m.tandem"));
  succeed(train + "train.mat --net-file net.config --iterations 3 --solver newton --loss squared -C 0.01");
  EXPECT_EQ(read_file(path("m.tandem")), by_config);
}

TEST_F(CliImages, SimpleNnsFilesJustWork) {
  const Outcome trained = succeed(train + "train.mat --test test.mat --iterations 15 --log log.csv" + net);
  EXPECT_THAT(trained.out, HasSubstr(R"("shape":"6 x 8 x 2","pixel_order":"chw")"));
  EXPECT_THAT(trained.out, HasSubstr(R"("solver":"newton")"));
  EXPECT_GT(trained.number("test_accuracy"), 0.9);
  EXPECT_THAT(read_file(path("log.csv")),
              StartsWith("iteration,seconds,loss,f,gnorm,alpha,ratio,lambda,cg_steps,actred,prered\n0,"));
  EXPECT_EQ(read_table(path("log.csv")).rows(), 16);
  EXPECT_EQ(succeed("tandem evaluate m.tandem test.mat --json").number("accuracy"), trained.number("test_accuracy"));
}

TEST_F(CliImages, EveryPixelOrderGivesTheSameModel) {
  const std::string apply = "tandem predict m.tandem --probabilities ";
  succeed(train + "train.mat --iterations 3" + net);
  const std::string expected = succeed(apply + "test.mat").out;
  EXPECT_EQ(succeed(apply + "test.idx").out, expected);
  succeed(train + "train.idx --labels train.npy --iterations 3" + net);
  EXPECT_EQ(succeed(apply + "test.idx").out, expected);
}

TEST_F(CliImages, TrainingGoesOnFromAModelInAnotherPixelOrder) {
  const double loss =
      succeed(train + "train.idx --labels train.npy --iterations 3" + net + "&& mv m.tandem first").number("loss");
  const std::string go_on = train + "train.mat --start first -C 10 --iterations 0 ";
  EXPECT_NEAR(succeed(go_on + "--pixel-order chw").number("loss"), loss, 1e-6);
  EXPECT_TRUE(fails(go_on + "--shape 8,6,2", 1, "takes images of 6 x 8 x 2, not 8 x 6 x 2"));
}

TEST_F(CliImages, EverySolverLearns) {
  for (const char* solver : {"sgd --momentum 0.9 --decay 1e-3 --batch-size 20", "adam --learning-rate 0.01 --shift 1",
                             "adam --loss cross_entropy --batch-size 8 --flip", "rprop"}) {
    const std::string options = std::string(" --net-file net.config -C inf --iterations 60 --solver ") + solver;
    EXPECT_GT(succeed(train + "train.mat --test test.mat" + options).number("test_accuracy"), 0.9) << solver;
  }
}

TEST_F(CliImages, ValidationKeepsTheEarliestOfTheMostAccurate) {
  const Outcome trained = succeed(train + "train.mat --validation test.mat --iterations 25 --log log.csv" + net);
  const std::vector<double> accuracies = numbers_of(read_table(path("log.csv")).select_columns({3}));
  EXPECT_EQ(trained.number("kept_iteration"), std::ranges::max_element(accuracies) - accuracies.begin());
  EXPECT_NEAR(succeed("tandem evaluate m.tandem test.mat --json").number("accuracy"), std::ranges::max(accuracies),
              1e-12);
}

TEST_F(CliImages, OneImageAMissingClassAndALargeSampleWork) {
  save("one", Stripes(1, 3));
  const Outcome trained =
      succeed(train + "train.mat --validation one.mat --test one.mat --iterations 2" + net + "--curvature-rows 1000");
  EXPECT_EQ(trained.number("test_rows"), 1);
}

TEST_F(CliImages, BadInputIsNamed) {
  Stripes odd(3, 4);
  std::vector<double> spoilt = odd.planes();
  spoilt[4] = NAN;
  file("nan.mat", mat_file({{"Z", 3, spoilt}, {"y", 3, odd.labels}}));
  file("label.mat", mat_file({{"Z", 3, odd.planes()}, {"y", 3, {0, 7, 1}}}));
  file("small.idx", idx_file(0x08, {120, 2, 2}, std::string(480, 'a')));
  file("cut.mat", read_file(path("train.mat")).substr(0, 5000));
  file("bad.config", "LC = 1\nLF: 1\n");
  EXPECT_TRUE(fails(train + "nan.mat" + net, 1, "nan.mat:Z, row 1, column 1: the value is missing (NaN)"));
  EXPECT_TRUE(fails(train + "train.mat --validation label.mat" + net, 1, "no training row has the label '7'"));
  EXPECT_TRUE(fails(train + "small.idx --labels train.npy" + net, 1, "2 x 2 x 1, but the network takes 6 x 8 x 2"));
  EXPECT_TRUE(fails(train + "train.mat --shape 5,5", 1, "96 values in a row, but an image of 5 x 5 x 1 has 25"));
  EXPECT_TRUE(fails(train + "train.mat --net CNN_4layers", 2, "pass --shape"));
  EXPECT_TRUE(fails(train + "train.idx --labels train.npy --net CNN_4layers", 1, "shrinks the images to nothing"));
  EXPECT_TRUE(fails(train + "train.mat --net-file bad.config", 1, "bad.config, line 2"));
  EXPECT_TRUE(fails(train + "cut.mat" + net, 1, "damaged or cut short"));
  EXPECT_TRUE(fails(train + "train.mat:X" + net, 1, "it has 'Z', 'y'"));
  EXPECT_TRUE(fails(train + "train.mat --solver adam" + net, 2, "are for the solver newton"));
}

}  // namespace
}  // namespace tandem
