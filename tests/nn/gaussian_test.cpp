#include "nn/plain_network.h"
#include "tandem/core/threads.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// On eleven inputs. Neither the units nor the inputs fill their last vector or tile.
constexpr const char* gaussian_network = "gaussian(19) dense(3) tanh dense(2)";

ON_EVERY_DEVICE(GaussianTest);

TEST_P(GaussianTest, AgreesWithPlainLoopsAndFiniteDifferences) {
  const Network network(gaussian_network, 11, dtype(), device());
  for (const Index rows : {1, 300}) expect_plain_gradient(network, rows, {.l2 = 0.01});
  expect_plain_curvature(network, 70, {});
}

TEST_P(GaussianTest, AgreesWithOneUnitOrWholeVectors) {
  for (const char* text : {"gaussian(1) dense(2)", "gaussian(32) dense(2)"}) {
    const Network network(text, 1, dtype(), device());
    expect_plain_gradient(network, 20, {Loss::cross_entropy});
    expect_plain_products(network, 20, {}, CurvatureForm::stored);
  }
}

TEST_P(GaussianTest, ThousandsOfUnitsTakeTheirRowsInBlocks) {
  const Network network("gaussian(4000) dense(2)", 2, dtype(), device());
  const PlainProblem plain(network, 1100, {});
  const Matrix outputs = network(plain.inputs).to(Device());
  for (const Index row : {0, 549, 550, 1099})
    EXPECT_TRUE(is_close(outputs.row(row), plain.outputs(plain.theta, plain.row_of(row)), 256 * epsilon()));
}

TEST_P(GaussianTest, TheStagesGiveTheSameGradient) {
  const Network network(gaussian_network, 11, dtype(), device());
  const Matrix inputs = random_matrix(700, 11, 0), targets = random_matrix(700, 2, 1);
  NetworkObjective fused(network, inputs, targets);
  NetworkObjective staged(network, MatrixSource(inputs), targets, {}, {});
  EXPECT_TRUE(is_close_to_largest(gradient_of(staged, network.parameters()),
                                  gradient_of(fused, network.parameters()).to_vector<double>(), 64 * epsilon()));
}

// The gaps and their squares are exact here, so only the exponential rounds. An expanded square would lose every digit.
TEST_P(GaussianTest, KeepsItsDigitsFarFromTheOrigin) {
  const double centre = dtype() == Dtype::float32 ? 0x1p16 : 0x1p45;
  const Matrix parameters = Matrix(1, 4, std::vector{0.5, centre, 1.0, 0.0}).to(dtype()).to(device());
  const Network network = Network::with_parameters("gaussian(1) dense(1)", {}, parameters);
  const Matrix inputs(1500, 1, dtype());
  inputs.generate([&](Index row, Index) { return centre + static_cast<double>(row) / 64; });
  const std::vector<double> values = network(inputs).to_vector<double>();
  const double ulps = device().is_cpu() ? 2 : 3;  // OpenCL promises no more.
  for (Index row = 0; row < inputs.rows(); ++row) {
    const double exact = std::exp(-std::pow(static_cast<double>(row) / 128, 2) / 2);
    ASSERT_NEAR(values[row], exact, ulps * epsilon() * exact) << "row " << row;
  }
}

TEST_P(GaussianTest, CodesAreExpanded) {
  const Matrix values = Matrix(3, 2, std::vector{0.5, 2.0, -1.0, 0.0, 0.25, -1.0}).to(dtype()).to(device());
  const CodedInputs coded{values, {0, 3}, {0, 0.2, 0.3, 0.5}, {0, 0.1, 0, -0.1}};
  const Network network("gaussian(5) dense(2)", 4, dtype(), device());
  EXPECT_EQ(network(coded).to_vector<double>(), network(expand(coded)).to_vector<double>());
  const Matrix targets = random_matrix(3, 2, 1);
  NetworkObjective with_codes(network, coded, targets), without(network, expand(coded), targets);
  EXPECT_EQ(gradient_of(with_codes, network.parameters()).to_vector<double>(),
            gradient_of(without, network.parameters()).to_vector<double>());
}

TEST_P(GaussianTest, ARowsOutputsDoNotDependOnItsBatch) {
  const Network network(gaussian_network, 11, dtype(), device());
  const Matrix inputs = random_matrix(700, 11, 0);
  const Matrix outputs = network(inputs);
  for (const auto& [begin, end] : {std::pair{0, 1}, {5, 18}, {259, 700}, {699, 700}}) {
    EXPECT_EQ(network(inputs.slice(begin, end)).to_vector<double>(), outputs.slice(begin, end).to_vector<double>());
  }
  fill(inputs, 1e30);
  EXPECT_EQ(network(inputs).at(0, 0), 0);
  EXPECT_EQ(network.derivatives(inputs)[0].at(0, 0), 0);
  fill(inputs, std::nan(""));
  EXPECT_TRUE(std::isnan(network(inputs).at(0, 0)));
}

// An epoch of Adam has enough steps for CUDA to record them as a graph.
TEST_P(GaussianTest, SolversGoOnFromIt) {
  const Network teacher("gaussian(6) dense(2)", 3, dtype(), device());
  teacher.initialize(1);
  const Matrix inputs = random_matrix(600, 3, 0);
  const auto expect_progress = [&](const auto& options) {
    const Network network("gaussian(12) dense(2)", 3, dtype(), device());
    NetworkObjective objective(network, inputs, teacher(inputs));
    const double before = value_of(objective, network.parameters());
    minimize(objective, network.parameters(), options, {.max_iterations = 10, .reports_verdict = false});
    EXPECT_LT(value_of(objective, network.parameters()), before / 10);
  };
  expect_progress(AdamOptions{.learning_rate = 0.01, .batch_size = 20});
  expect_progress(NewtonOptions{.max_cg_steps = 10});
  expect_progress(LbfgsOptions{});
  EXPECT_TRUE(throws<OptionError>([&] { expect_progress(LmOptions{}); }, "for the layer gaussian, use the solver"));
}

TEST(Gaussian, TheNumberOfThreadsChangesNoBit) {
  const Network network(gaussian_network, 11);
  NetworkObjective objective(network, uniform_noise(3000, 11, network.parameters(), 0),
                             uniform_noise(3000, 2, network.parameters(), 1));
  set_thread_limit(1);
  const std::vector<double> alone = gradient_of(objective, network.parameters()).to_vector<double>();
  set_thread_limit(0);
  EXPECT_EQ(gradient_of(objective, network.parameters()).to_vector<double>(), alone);
}

TEST(Gaussian, TextReadsBackAndMistakesAreNamed) {
  const Network network(gaussian_network, 11);
  EXPECT_EQ(to_string(network), gaussian_network);
  EXPECT_EQ(network.parameters().cols(), 11 + 19 * 11 + 3 * (19 + 1) + 2 * (3 + 1));
  for (const auto& [text, message] : {std::pair{"dense(2) gaussian(2) dense(1)", "must be a network's first layer"},
                                      {"gaussian(2)", "a dense layer must follow gaussian"},
                                      {"gaussian(2) relu dense(1)", "a dense layer must follow gaussian"},
                                      {"gaussian dense(1)", "needs its number of units"},
                                      {"gaussian(0) dense(1)", "must be a positive whole number"},
                                      {"gaussian(1000000000) dense(1)", "more than"}}) {
    EXPECT_TRUE(throws<OptionError>([text] { Network(text, 3); }, message));
  }
  EXPECT_TRUE(throws<OptionError>([] { Network("gaussian(2) dense(1)", ImageShape{2, 2, 1}); }, "not for images"));
}

TEST(Gaussian, StartsAsDescribed) {
  const std::vector<double> all = Network("gaussian(500) dense(1)", 4, Dtype::float64).parameters().to_vector<double>();
  EXPECT_THAT(std::span(all).first(4), testing::Each(0.5));
  EXPECT_NEAR(std::inner_product(&all[4], &all[2004], &all[4], 0.0) / 2000, 1, 0.15);
}

}  // namespace
}  // namespace tandem
