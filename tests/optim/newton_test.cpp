#include "support/testing.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// |weights|^2, with a gradient of any sign.
class Misleading final : public CurvedObjective {
 public:
  explicit Misleading(double sign) : sign_(sign) {}

  Evaluation evaluate(const Matrix& weights) override {
    Evaluation parts{weights * transpose(weights), weights.create()};
    add(weights, weights, parts.gradient, sign_, sign_);
    return parts;
  }
  Index rows() const override { return 1; }
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& /*rows*/) override { return evaluate(weights); }
  double l2() const override { return 0; }
  CurvatureForm set_curvature(const Matrix&, const Matrix&, CurvatureForm) override { return CurvatureForm::stored; }
  Matrix gauss_newton(const Matrix& direction) override { return direction + direction; }

 private:
  double sign_;
};

ON_EVERY_DEVICE(NewtonTest);

TEST_P(NewtonTest, AZeroGradientAndAFailedLineSearchAreNamed) {
  Misleading right(1);
  EXPECT_EQ(minimize(right, matrix_of({{0, 0}}), NewtonOptions()).stop_reason, StopReason::zero_gradient);

  Misleading wrong(-1);
  const Matrix weights = matrix_of({{1, 2}});
  const Summary summary = minimize(wrong, weights, NewtonOptions());
  EXPECT_EQ(summary.stop_reason, StopReason::line_search_failed);
  EXPECT_EQ(summary.final_loss, 5);
  EXPECT_TRUE(is_close(weights, {1, 2}, 0));
}

TEST_P(NewtonTest, FindsALinearFitFromAllRowsOrAGrowingSample) {
  const Network network("dense(1)", 3, dtype(), device());
  const Matrix inputs = random_matrix(64, 3, 0);
  NetworkObjective objective(network, inputs, inputs * matrix_of({{1}, {-2}, {3}}));
  for (NewtonOptions options : std::vector<NewtonOptions>{{}, {.gradient_rows = 32, .gradient_growth = 1.2}}) {
    options.curvature_rows = 32;
    network.initialize(0);
    minimize(objective, network.parameters(), options, {.max_iterations = 25});
    EXPECT_TRUE(is_close(network.parameters(), {1, -2, 3, 0}, 1e-4));
  }
}

}  // namespace
}  // namespace tandem
