// Reproduces runs of Encog that follow the published rules. Its error is our loss over the outputs, and its
// gradient is ours times rows / 2.

#include <fstream>
#include <nlohmann/json.hpp>

#include "support/testing.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

using nlohmann::json;

std::vector<double> flattened(const json& layers, double factor = 1) {
  std::vector<double> values;
  for (const json& layer : layers) {
    for (const json& unit : layer["weights"]) {
      for (const double weight : unit) values.push_back(factor * weight);
    }
    for (const double bias : layer["biases"]) values.push_back(factor * bias);
  }
  return values;
}

class EncogCase {
 public:
  EncogCase(const json& file, const Matrix& inputs, const Matrix& targets)
      : network_(text_of(file["layers"]), inputs.cols(), inputs.dtype(), inputs.device()),
        objective_(network_, inputs, targets),
        start_(Matrix(1, network_.parameters().cols(), flattened(file["layers"])).to(inputs.dtype())),
        tolerance_(inputs.dtype() == Dtype::float64 ? 1e-12 : 1e-4) {}

  void expect_run(const json& run) {
    const Matrix& weights = network_.parameters();
    const Summary summary = train(run, run["iterations"]);
    ASSERT_EQ(summary.history.size(), run["errors"].size());
    for (std::size_t i = 0; i < summary.history.size(); ++i) {
      EXPECT_NEAR(summary.history[i].loss / static_cast<double>(network_.outputs()), run["errors"][i], tolerance_);
    }
    for (const json& snapshot : run["snapshots"]) {
      const Index iteration = snapshot["iteration"];
      train(run, iteration - 1);
      EXPECT_TRUE(is_close(gradient_of(objective_, weights), flattened(snapshot["gradient"], 1 / half_rows()),
                           tolerance_ / half_rows()));
      train(run, iteration);
      EXPECT_TRUE(is_close(weights, flattened(snapshot["weights"]), tolerance_)) << "iteration " << iteration;
    }
  }

 private:
  static std::string text_of(const json& layers) {
    std::string text;
    for (const json& layer : layers) {
      text += " dense(" + std::to_string(layer["biases"].size()) + ") " + layer["activation"].get<std::string>();
    }
    return text;
  }

  double half_rows() const { return static_cast<double>(objective_.rows()) / 2; }

  Summary train(const json& run, Index iterations) {
    network_.parameters().copy_from(start_);
    const json& p = run["parameters"];
    const auto with = [&](const auto& options) {
      return minimize(objective_, network_.parameters(), options, {.max_iterations = iterations});
    };
    if (run["algorithm"] == "backprop")
      return with(BackpropOptions{p["learning_rate"].get<double>() * half_rows(), p["momentum"]});
    if (run["algorithm"] == "manhattan") return with(ManhattanOptions{p["step"]});
    if (run["algorithm"] == "quickprop") {
      return with(
          QuickpropOptions{p["epsilon"].get<double>() / 2, p["max_growth"], p["decay"].get<double>() / half_rows()});
    }
    const RpropOptions options{parse_rprop_variant(run["algorithm"].get<std::string>()),
                               p["initial_step"],
                               p["min_step"],
                               p["max_step"],
                               p["eta_plus"],
                               p["eta_minus"]};
    return with(options);
  }

  Network network_;
  NetworkObjective objective_;
  Matrix start_;
  double tolerance_;
};

ON_EVERY_DEVICE(EncogRunsTest);

TEST_P(EncogRunsTest, EveryPublishedRuleIsReproduced) {
  int runs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(program_folder() / "test_data/encog_runs")) {
    if (entry.path().extension() != ".json") continue;
    const json file = json::parse(std::ifstream(entry.path()));
    EncogCase test(file, matrix_of(file["inputs"]), matrix_of(file["targets"]));
    for (const json& run : file["runs"]) {
      const std::string algorithm = run["algorithm"];
      if (!run["quirks"].empty()) continue;
      SCOPED_TRACE(entry.path().filename().string() + ", " + algorithm);
      test.expect_run(run);
      ++runs;
    }
  }
  EXPECT_EQ(runs, 19);
}

}  // namespace
}  // namespace tandem
