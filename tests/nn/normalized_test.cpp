#include <numeric>

#include "core/random.h"
#include "device/device.h"
#include "matrix/matrix.h"
#include "nn/normalized/adamw.h"
#include "support/testing.h"
#include "tandem/core/threads.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

struct NormalizedCase {
  const char* text;
  ImageShape input;
};

// Between them they have each way to a tally: fused with and without a pooling, under a pooling and under a dense layer,
// for whole vectors of channels and for a rest.
constexpr NormalizedCase normalized_cases[] = {
    {"conv(16,pad=same) maxpool(2) gelu conv(48,pad=same) gelu maxpool(1x3) conv(5,kernel=1) gelu maxpool(3x1) "
     "dense(3)",
     {6, 7, 2}},
    {"conv(3,kernel=2x5,stride=1x2,pad=0x2) silu avgpool(1x2) conv(4,kernel=1x3) tanh dense(7) gelu dense(3)",
     {2, 21, 1}},
};

// A network with gains and shifts that are not at their start, and one batch for it.
struct NormalizedProblem {
  NormalizedProblem(const NormalizedCase& own, Dtype dtype, const Device& device, Index count = 12)
      : rows(count),
        plain(own.text, own.input, dtype, device),
        inputs(random_values(rows, plain.inputs(), 1)),
        targets(random_values(rows, plain.outputs(), 2)),
        network(plain, rows, {}) {
    const Matrix start = plain.parameters().to(Device()).to(Dtype::float64);
    const Matrix all = random_values(1, network.parameters().cols(), 3).to(Device()).to(Dtype::float64);
    for (Index i = 0; double& value : all.values<double>()) {
      value = value / 4 + (i < start.cols() ? start.values<double>()[i] : 0);
      ++i;
    }
    network.parameters().copy_from(all.to(dtype));
  }

  Matrix random_values(Index count, Index cols, std::uint64_t seed) const {
    const Matrix values(count, cols, Dtype::float32);
    values.generate([random = Random(seed)](Index, Index) mutable { return 2 * random.uniform() - 1; });
    return values.to(plain.dtype()).to(plain.device());
  }

  BatchLoader loader() const {
    return [this](Index begin, Index end, const Matrix& own_inputs, const Matrix& own_targets) {
      own_inputs.copy_from(inputs, {begin, end});
      own_targets.copy_from(targets, {begin, end});
    };
  }

  // The batch's loss, and its gradient.
  std::pair<double, Matrix> evaluate(Statistics statistics = Statistics::batch, double momentum = 0) {
    fill(network.losses(), 0);
    const Matrix gradient = column_sums(network.gradient(loader(), statistics, momentum));
    return {column_sums(network.losses()).at(0, 0), gradient};
  }

  Index rows;
  Network plain;
  Matrix inputs, targets;
  NormalizedNetwork network;
};

// Central differences of the loss, in float64 on the CPU.
std::vector<double> finite_differences(const NormalizedCase& own, Statistics statistics, Index every) {
  constexpr double step = 1e-6;
  NormalizedProblem problem(own, Dtype::float64, Device());
  problem.evaluate(Statistics::batch, 1);
  std::vector<double> slopes;
  const std::span<double> parameters = problem.network.parameters().values<double>();
  for (Index i = 0; i < std::ssize(parameters); ++i) {
    if (i < problem.plain.parameters().cols() && i % every != 0) continue;
    const double start = parameters[i];
    parameters[i] = start + step;
    const double above = problem.evaluate(statistics).first;
    parameters[i] = start - step;
    slopes.push_back((above - problem.evaluate(statistics).first) / (2 * step));
    parameters[i] = start;
  }
  return slopes;
}

ON_EVERY_DEVICE(NormalizedNetworkTest);

TEST_P(NormalizedNetworkTest, GradientsAgreeWithFiniteDifferences) {
  constexpr Index every = 29;  // Of the layers' parameters. Every gain and shift is checked.
  for (const NormalizedCase& own : normalized_cases) {
    NormalizedProblem problem(own, dtype(), device());
    problem.evaluate(Statistics::batch, 1);
    for (const Statistics statistics : {Statistics::batch, Statistics::running}) {
      // On CUDA the second call records a graph.
      problem.evaluate(statistics);
      std::vector<double> checked;
      for (Index i = 0; const double slope : problem.evaluate(statistics).second.to_vector<double>()) {
        if (i >= problem.plain.parameters().cols() || i % every == 0) checked.push_back(slope);
        ++i;
      }
      EXPECT_TRUE(is_close_to_largest(Matrix(1, std::ssize(checked), checked),
                                      finite_differences(own, statistics, every),
                                      dtype() == Dtype::float32 ? 5e-5 : 1e-8))
          << own.text;
    }
  }
}

// Only a batch that fills a GPU has teams that take two blocks of channels. A maximum could go either way under TF32.
TEST_P(NormalizedNetworkTest, AFullBatchAgreesWithFloat64OnTheCpu) {
  const NormalizedCase wide{"conv(64,kernel=1) gelu conv(40,pad=same) gelu conv(4,kernel=1) gelu dense(2)", {8, 8, 1}};
  const Index rows = 4 * (device().info().compute_units + 1);
  const std::vector<double> expected =
      NormalizedProblem(wide, Dtype::float64, Device(), rows).evaluate().second.to_vector<double>();
  EXPECT_TRUE(is_close_to_largest(NormalizedProblem(wide, dtype(), device(), rows).evaluate().second, expected,
                                  1000 * epsilon()));
  if (device().is_cpu() || dtype() != Dtype::float32 || !gpu_of(device()).capabilities().tf32) return;
  EXPECT_TRUE(is_close_to_largest(NormalizedProblem(wide, dtype(), device().with_tf32(), rows).evaluate().second,
                                  expected, 4 * 0x1p-11));
}

TEST_P(NormalizedNetworkTest, TheFoldedNetworkPredictsAsTheUnfoldedOne) {
  for (const NormalizedCase& own : normalized_cases) {
    NormalizedProblem problem(own, dtype(), device());
    // With this momentum the running statistics are the batch's, so all three ways give the same outputs.
    const double loss = problem.evaluate(Statistics::batch, 1).first;
    const Network folded = problem.network.folded();
    EXPECT_EQ(to_string(folded), to_string(problem.plain));
    const Matrix outputs = folded(problem.inputs.to(Device()).to(Dtype::float64));
    EXPECT_TRUE(is_close_to_largest(problem.network.outputs(problem.loader(), 7),
                                    outputs.slice(0, 7).to_vector<double>(), 100 * epsilon()));
    const std::vector<double> errors = (outputs - problem.targets.to(Device()).to(Dtype::float64)).to_vector<double>();
    EXPECT_NEAR(
        std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) / static_cast<double>(problem.rows), loss,
        100 * epsilon() * loss);
  }
}

TEST_P(NormalizedNetworkTest, AdoptedStatisticsLeaveANetworkAsItWas) {
  NormalizedProblem problem(normalized_cases[0], dtype(), device());
  problem.plain.parameters().copy_from(window(problem.network.parameters(), 0, 1, problem.plain.parameters().cols()));
  problem.evaluate(Statistics::adopted, 1);
  EXPECT_TRUE(is_close_to_largest(problem.network.folded().parameters(), problem.plain.parameters().to_vector<double>(),
                                  20 * epsilon()));
}

TEST_P(NormalizedNetworkTest, StepsLowerTheLossAndRepeatOnAnyThreads) {
  const auto trained = [&] {
    NormalizedProblem problem(normalized_cases[0], dtype(), device());
    const AdamW optimizer(problem.network, 0.1);
    const double before = problem.evaluate().first;
    for (Index step = 0; step < 20; ++step)
      optimizer.update(problem.network.gradient(problem.loader(), Statistics::batch, 0.1), step, 0.01);
    EXPECT_LT(problem.evaluate().first, before / 4);
    return problem.network.parameters().to_vector<double>();
  };
  std::vector<double> on_one_thread;
  with_thread_limit(1, [&] { on_one_thread = trained(); });
  EXPECT_EQ(trained(), on_one_thread);
}

}  // namespace
}  // namespace tandem
