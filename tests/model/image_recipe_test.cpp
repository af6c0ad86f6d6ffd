// The default training on images: its devices, limits and checkpoints. tests/python/test_image_default.py has what it learns.

#include "matrix/matrix.h"
#include "model/fixtures.h"
#include "model/train/checkpoint.h"
#include "support/warnings.h"
#include "tandem/model/internal/train.h"

namespace tandem {
namespace {

// Noise of 6 x 6 with a bright row or a bright column.
Examples barred_images(Index count, std::uint64_t seed) {
  const Matrix pixels(count, 36), labels(count, 1);
  pixels.generate([random = Random(seed)](Index row, Index at) mutable {
    return static_cast<double>(random.below(60) + ((row % 2 == 0 ? at / 6 : at % 6) == row / 2 % 6 ? 150 : 0));
  });
  labels.generate([](Index row, Index) { return static_cast<double>(row % 2); });
  return {Table(pixels), Table(labels)};
}

TrainOptions quick_recipe() {
  return {.shape = ImageShape{6, 6, 1}, .effort = Effort::quick, .iterations = 8, .compute = {"cpu"}};
}

ON_EVERY_DEVICE(ImageRecipeOnDevice);

TEST_P(ImageRecipeOnDevice, LearnsRepeatablyAndScoresTheNetworkThatItReturns) {
  TrainOptions options = quick_recipe();
  options.net = "conv(8,pad=same) maxpool(2) gelu conv(8,pad=same) gelu maxpool(3) dense(2)";
  options.shift = 1;
  options.flip = true;
  options.validation = barred_images(50, 2);
  options.compute = {to_string(device()), dtype()};
  const Training training = train(barred_images(400, 1), options);
  const Score score = training.model.evaluate(*options.validation);
  EXPECT_EQ(score.accuracy, 1);
  const double log_loss = score.log_loss.value_or(0);
  const bool has_tf32 = training.images.value_or(ImageTraining()).tf32;
  EXPECT_NEAR(training.model.held_out().value_or(HeldOutScore()).score, log_loss, (has_tf32 ? 2e-2 : 1e-4) * log_loss);
  EXPECT_FALSE(training.model.device().tf32());
  EXPECT_EQ(train(barred_images(400, 1), options).model.to_bytes(), training.model.to_bytes());
  options.allows_tf32 = false;
  const Training exact = train(barred_images(400, 1), options);
  EXPECT_FALSE(exact.images.value_or(ImageTraining()).tf32);
  EXPECT_EQ(exact.model.to_bytes() != training.model.to_bytes(), has_tf32);
}

class ImageRecipeTest : public FileTest {
 protected:
  void set_rules(const std::string& rules) const {
    TensorFile file = read_checkpoint(path("state"));
    file.metadata["rules"] = rules;
    write_safetensors(path("state"), file);
  }

  const CaughtWarnings warnings;
  const Examples examples = barred_images(200, 1);
};

TEST_F(ImageRecipeTest, ResumesFromAnyPointAsIfItHadNeverStopped) {
  const Training whole = train(examples, quick_recipe());
  for (const Index thousandths : {0, 300, 600, 850, 1000}) {
    TrainOptions options = quick_recipe();
    options.checkpoint = path("state");
    options.progress = [&](const Progress& now) { return now.phase != "training" || now.done < thousandths; };
    const Training cut = train(examples, options);
    EXPECT_EQ(cut.summary.stop_reason, StopReason::interrupted);
    EXPECT_GE(cut.model.evaluate(examples).accuracy, thousandths < 300 ? 0.4 : 0.9) << thousandths;
    options.progress = {};
    options.resume = path("state");
    const Training resumed = train(examples, options);
    EXPECT_EQ(resumed.model.to_bytes(), whole.model.to_bytes()) << thousandths;
    EXPECT_EQ(resumed.summary.last.loss, whole.summary.last.loss);
    EXPECT_EQ(resumed.summary.iterations, 8);
  }
}

TEST_F(ImageRecipeTest, AnInterruptDuringTheTrialsKeepsTheStart) {
  TrainOptions options = quick_recipe();
  options.net = "conv(4) gelu dense(2)";
  const Model start = train(examples, options).model;
  options.net = "";
  options.start = start;
  options.progress = [](const Progress& now) { return now.phase != "training"; };
  const Network kept = train(examples, options).model.members().front();
  ASSERT_EQ(to_string(kept), to_string(start.members().front()));
  // Only the last layer is calibrated again.
  const Index count = kept.layers().back().first_parameter();
  EXPECT_TRUE(is_close_to_largest(window(kept.parameters(), 0, 1, count),
                                  window(start.members().front().parameters(), 0, 1, count).to_vector<double>(), 1e-5));
}

TEST_F(ImageRecipeTest, ACheckpointIsOnlyForItsOwnDataAndOptions) {
  TrainOptions options = quick_recipe();
  options.checkpoint = path("state");
  train(examples, options);
  options.resume = options.checkpoint;
  EXPECT_TRUE(throws<DataError>([&] { train(barred_images(200, 2), options); }, "other data"));
  options.shift = 0;
  EXPECT_TRUE(throws<OptionError>([&] { train(examples, options); }, "other settings"));
}

TEST_F(ImageRecipeTest, AnEarlierReleasesCheckpointGoesOnByNewtonCg) {
  TrainOptions options{.shape = ImageShape{6, 6, 1}, .solver = "newton", .iterations = 4, .compute = {"cpu"}};
  const Training whole = train(examples, options);
  options.checkpoint = path("state");
  options.callback = [](Index done, const Iteration&) { return done < 2; };
  train(examples, options);
  set_rules("5");
  options.solver = "auto";
  options.callback = {};
  options.resume = path("state");
  EXPECT_EQ(train(examples, options).model.to_bytes(), whole.model.to_bytes());

  // And an array of images stays the table that it was.
  const Table array = read_table(file("images.idx", idx_file(0x08, {2, 6, 6}, std::string(72, 'a'))));
  for (const char* rules : {"5", "6"}) {
    set_rules(rules);
    TrainOptions resuming{.resume = path("state")};
    take_array_as_images(resuming, array);
    EXPECT_EQ(resuming.shape.has_value(), rules[0] == '6');
  }
}

TEST_F(ImageRecipeTest, ATimeLimitShortensTheScheduleAndSaysSo) {
  TrainOptions options = quick_recipe();
  options.iterations = 1'000'000;
  options.max_seconds = 0.2;
  const Training training = train(examples, options);
  EXPECT_EQ(training.summary.stop_reason, StopReason::time_limit);
  EXPECT_THAT(training.summary.complaint, testing::HasSubstr("of the 1000000 that it had planned"));
}

TEST_F(ImageRecipeTest, ASmallBudgetTakesSmallerBatches) {
  TrainOptions options = quick_recipe();
  options.compute.memory_limit = 3 << 20;
  options.net = "conv(200,pad=same) gelu maxpool(6) dense(2)";
  EXPECT_GT(train(examples, options).model.evaluate(examples).accuracy, 0.95);
}

}  // namespace
}  // namespace tandem
