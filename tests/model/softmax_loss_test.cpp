#include "model/train/pack/softmax_loss.h"

#include "model/fixtures.h"

namespace tandem {
namespace {

TEST(SoftmaxLosses, AreTheCrossEntropyAndItsDerivativesByTheFactor) {
  constexpr Index rows = 131, classes = 3;
  constexpr double factor = 0.7, step = 1e-3;
  Random random(0);
  std::vector<double> logits(rows * classes), wanted(rows * classes);
  for (double& logit : logits) logit = 4 * random.normal();
  logits[0] = 500;
  for (Index row = 0; row < rows; ++row) wanted[row * classes + row % classes] = 1;

  const std::vector<LossCurve> curves = softmax_losses(logits, wanted, classes, factor);
  ASSERT_EQ(curves.size(), rows);
  for (Index row = 0; row < rows; ++row) {
    const auto loss_at = [z = std::span(logits).subspan(row * classes, classes), row](double times) {
      double total = 0;
      for (const double logit : z) total += std::exp(times * (logit - z[row % classes]));
      return std::log(total);
    };
    const double below = loss_at(factor - step), at = loss_at(factor), above = loss_at(factor + step);
    EXPECT_NEAR(curves[row].value, at, 1e-5);
    EXPECT_NEAR(curves[row].slope, (above - below) / (2 * step), 1e-4);
    EXPECT_NEAR(curves[row].curvature, (above - 2 * at + below) / (step * step), 1e-4);
  }
}

TEST(SoftmaxLosses, PassOnALogitThatIsNotANumber) {
  for (const auto& logits : {std::vector<double>{NAN, 1}, {1, NAN}, {HUGE_VAL, 1}})
    EXPECT_TRUE(std::isnan(softmax_losses(logits, std::vector{0.0, 1.0}, 2, 1)[0].value));
}

}  // namespace
}  // namespace tandem
