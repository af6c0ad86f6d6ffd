// Under a display's watchdog, long work is cut into more launches and gives the same answers.

#include "support/stand_in_device.h"
#include "support/testing.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"

namespace tandem {
namespace {

ON_EVERY_DEVICE(WatchdogTest);

using DeviceJob = std::function<Matrix(const Device&)>;

// `job` on `watched` must launch `kernel` at least `least` times, and agree with the CPU.
void expect_cut(const DeviceJob& job, const Device& watched, const std::string& kernel, Index least, double tolerance) {
  start_profile();
  const Matrix result = job(watched);
  Index launches = 0;
  for (const DeviceWork& work : finish_profile().device_work) launches += work.name == kernel ? work.calls : 0;
  EXPECT_GE(launches, least) << kernel;
  EXPECT_TRUE(is_close_to_largest(result, job(Device()).to_vector<double>(), tolerance)) << kernel;
}

TEST_P(WatchdogTest, CutsAProductAlongEachSide) {
  if (device().is_cpu()) GTEST_SKIP() << "the CPU has no launches";
  const Device watched = with_watchdog(device(), 2 * 64 * 64 * 64);
  for (const bool transposes : {false, true}) {
    const Matrix a = random_matrix(150, 140, 1);
    const Matrix b = random_matrix(140, 130, 2);
    const DeviceJob product = [&](const Device& home) {
      const Matrix out = random_matrix(150, 130, 3).to(home);
      multiply((transposes ? transpose(a) : a).to(home), (transposes ? transpose(b) : b).to(home), out,
               {.transpose_a = transposes, .transpose_b = transposes, .alpha = 2, .beta = 0.5});
      return out;
    };
    expect_cut(product, watched, "multiply", 150 * 140 * 130 / (64 * 64 * 64), 140 * epsilon());
  }
}

TEST_P(WatchdogTest, CutsANetworksPasses) {
  if (device().is_cpu()) GTEST_SKIP() << "the CPU has no launches";
  constexpr Index rows = 400;
  const auto with_objective = [&](const std::string& text, const ImageShape& shape, bool takes_gram) -> DeviceJob {
    return [=](const Device& home) {
      const Network network(text, shape, dtype(), home);
      const Index size = network.parameters().cols();
      const Matrix weights = random_matrix(1, size, 1).to(home);
      NetworkObjective objective(network, random_matrix(rows, network.inputs(), 2).to(home),
                                 random_matrix(rows, network.outputs(), 3).to(home));
      if (!takes_gram) return column_sums(objective.evaluate(weights).gradient);
      const Matrix gram = weights.create(size, size);
      EXPECT_TRUE(static_cast<LeastSquaresObjective&>(objective).gram(weights, gram));
      return gram.row(size - 1).clone();
    };
  };
  const double tolerance = rows * epsilon();
  expect_cut(with_objective("dense(4) relu dense(3)", {1, 1, 2}, false), with_watchdog(device(), 6 * 27 * 100), "pass",
             4, tolerance);
  const Device watched = with_watchdog(device(), 1e6);
  expect_cut(with_objective("dense(70) relu dense(10)", {1, 1, 7}, true), watched, "sum_pairs", rows / 16, tolerance);
  expect_cut(
      with_objective("conv(16,pad=1) relu maxpool(2) conv(36,kernel=3x2,pad=1x0) maxpool(2) tanh", {8, 10, 2}, false),
      watched, "apply_head", rows / 8, tolerance);
}

}  // namespace
}  // namespace tandem
