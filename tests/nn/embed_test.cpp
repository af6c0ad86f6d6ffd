#include "nn/plain_network.h"
#include "tandem/core/threads.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// On nine inputs.
constexpr const char* embedded_network =
    "embed(numbers=2,plain=2,category=4,numbers=1,waves=3,mixes=2,size=5) dense(3) silu dense(2)";

ON_EVERY_DEVICE(EmbedTest);

TEST_P(EmbedTest, AgreesWithPlainLoopsAndFiniteDifferences) {
  const Network network(embedded_network, 9, dtype(), device());
  for (const Index rows : {1, 1100}) expect_plain_gradient(network, rows, {.l2 = 0.01});
  expect_plain_curvature(network, 70, {});
}

TEST_P(EmbedTest, AgreesWithItsDefaultsBeforeWideLayers) {
  expect_plain_gradient({"embed dense(300) gelu dense(200) silu dense(3)", 1, dtype(), device()}, 3,
                        {Loss::cross_entropy});
}

TEST_P(EmbedTest, AgreesWithoutParameters) {
  const Network network("embed(plain=3,waves=3,mixes=2,size=5) dense(2)", 3, dtype(), device());
  expect_plain_gradient(network, 20, {});
  expect_plain_products(network, 20, {}, CurvatureForm::stored);
}

TEST_P(EmbedTest, TheStagesGiveTheSameGradient) {
  const Network network(embedded_network, 9, dtype(), device());
  const Matrix inputs = random_matrix(700, 9, 0), targets = random_matrix(700, 2, 1);
  NetworkObjective fused(network, inputs, targets);
  NetworkObjective staged(network, MatrixSource(inputs), targets, {}, {});
  EXPECT_TRUE(is_close_to_largest(gradient_of(staged, network.parameters()),
                                  gradient_of(fused, network.parameters()).to_vector<double>(), 64 * epsilon()));
}

TEST_P(EmbedTest, ARowsOutputsDoNotDependOnItsBatch) {
  const Network network(embedded_network, 9, dtype(), device());
  const Matrix inputs = random_matrix(700, 9, 0);
  const Matrix outputs = network(inputs);
  for (const auto& [begin, end] : {std::pair{0, 1}, {5, 18}, {259, 700}, {699, 700}}) {
    EXPECT_EQ(network(inputs.slice(begin, end)).to_vector<double>(), outputs.slice(begin, end).to_vector<double>());
  }
  fill(inputs, std::nan(""));
  EXPECT_TRUE(std::isnan(network(inputs).at(0, 0)));
}

// An epoch of Adam has enough steps for CUDA to record them as a graph.
TEST_P(EmbedTest, SolversGoOnFromIt) {
  const Network teacher(embedded_network, 9, dtype(), device());
  teacher.initialize(1);
  const Matrix inputs = random_matrix(600, 9, 0);
  const auto expect_progress = [&](const auto& options) {
    const Network network(embedded_network, 9, dtype(), device());
    NetworkObjective objective(network, inputs, teacher(inputs));
    const double before = value_of(objective, network.parameters());
    minimize(objective, network.parameters(), options, {.max_iterations = 10, .reports_verdict = false});
    EXPECT_LT(value_of(objective, network.parameters()), before / 4);
  };
  expect_progress(AdamOptions{.learning_rate = 0.01, .batch_size = 20});
  expect_progress(NewtonOptions{.max_cg_steps = 10});
  EXPECT_TRUE(throws<OptionError>([&] { expect_progress(LmOptions{}); }, "for the layer embed, use the solver newton"));
}

TEST(Embed, TheNumberOfThreadsChangesNoBit) {
  const Network network(embedded_network, 9);
  NetworkObjective objective(network, uniform_noise(3000, 9, network.parameters(), 0),
                             uniform_noise(3000, 2, network.parameters(), 1));
  set_thread_limit(1);
  const std::vector<double> alone = gradient_of(objective, network.parameters()).to_vector<double>();
  set_thread_limit(0);
  EXPECT_EQ(gradient_of(objective, network.parameters()).to_vector<double>(), alone);
}

TEST(Embed, TextReadsBackAndPlacesTheRuns) {
  EXPECT_EQ(to_string(Network("embed dense(1)", 2)), "embed(numbers=2,waves=16,mixes=3,size=8) dense(1)");
  EXPECT_EQ(to_string(Network("embed( size=2, category=2 ) dense(1)", 2)),
            "embed(category=2,waves=16,mixes=3,size=2) dense(1)");
  const Network network(embedded_network, 9);
  EXPECT_EQ(to_string(network), embedded_network);
  EXPECT_EQ(network.parameters().cols(), 3 * 12 + 4 * 5 + 3 * (16 + 1) + 2 * (3 + 1));
  const EmbedRun& last = network.embedding()->runs.back();
  EXPECT_EQ(std::tuple(last.first_input, last.first_output, last.first_parameter), std::tuple(8, 13, 44));
}

TEST(Embed, MistakesAreNamed) {
  for (const auto& [text, message] : {std::pair{"dense(2) embed dense(1)", "must be a network's first layer"},
                                      {"embed", "a dense layer must follow"},
                                      {"embed relu dense(1)", "a dense layer must follow"},
                                      {"embed(3) dense(1)", "not '3'"},
                                      {"embed(waves=2,waves=3) dense(1)", "once each, not 'waves=3'"},
                                      {"embed(mixes=0) dense(1)", "embed's mixes must be a positive whole number"},
                                      {"embed(size=5000) dense(1)", "cannot be above 1024"}}) {
    EXPECT_TRUE(throws<OptionError>([text] { Network(text, 3); }, message));
  }
  EXPECT_TRUE(
      throws<ShapeError>([] { Network("embed(numbers=2) dense(1)", 3); }, "cover 2 inputs, but the network takes 3"));
  EXPECT_TRUE(throws<OptionError>([] { Network("embed dense(1)", 1'000'000'000); }, "more than"));
  EXPECT_TRUE(throws<OptionError>([] { Network("embed dense(1)", ImageShape{2, 2, 1}); }, "not for images"));
}

TEST(Embed, StartsAsDescribed) {
  const Network network("embed(numbers=1,category=1,waves=1024,mixes=1,size=1024) dense(1)", 2, Dtype::float64);
  const auto mean_square = [&](Index part) {
    const std::vector<double> all = network.parameters().to_vector<double>();
    const double* first = &all[1024 * part];
    return std::inner_product(first, first + 1024, first, 0.0) / 1024;
  };
  for (Index part = 0; const double expected : {0.01, 1.0 / 3, 1.0 / 1024, 1.0 / 1024}) {
    EXPECT_NEAR(mean_square(part++) / expected, 1, 0.15);
  }
  network.initialize(0, Initializer::range, 2, 3);
  EXPECT_THAT(network.parameters().to_vector<double>(), testing::Each(testing::AllOf(testing::Ge(2), testing::Lt(3))));
}

}  // namespace
}  // namespace tandem
