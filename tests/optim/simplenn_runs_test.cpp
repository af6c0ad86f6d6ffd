// Reproduces every array and iteration of simpleNN's runs.

#include <fstream>
#include <nlohmann/json.hpp>

#include "support/testing.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

using nlohmann::json;

class SimpleNnCase {
 public:
  SimpleNnCase(const std::string& name, Dtype dtype, const Device& device)
      : file_(json::parse(std::ifstream(program_folder() / "test_data/simplenn_runs" / (name + ".json")))),
        description_(parse_network_config(file_["config"].get<std::string>())),
        network_(description_.text, description_.input, dtype, device),
        weights_(network_.parameters()),
        inputs_(array("x", network_.inputs())),
        objective_(network_, inputs_, targets(), {.l2 = penalty()}),
        unpenalized_(network_, inputs_, targets()),
        single_(dtype == Dtype::float64 ? 1e-12 : 1e-5),
        amplified_(dtype == Dtype::float64 ? 1e-8 : 2e-2) {}

  void expect_evaluations() {
    restart();
    EXPECT_TRUE(agree(network_(inputs_), file_["outputs"], single_));
    EXPECT_EQ(predicted(), file_["predicted"]);
    expect_near(value_of(unpenalized_, weights_), file_["loss"], single_);
    expect_near(value_of(objective_, weights_), file_["f"], single_);
    EXPECT_TRUE(agree(gradient_of(objective_, weights_), file_["gradient"], single_));
    for (const CurvatureForm form : {CurvatureForm::matrix_free, CurvatureForm::stored}) {
      EXPECT_EQ(objective_.set_curvature(weights_, {}, form), form);
      EXPECT_TRUE(agree(objective_.jacobian_product(array("v", weights_.cols())), file_["Jv"], single_));
      EXPECT_TRUE(agree(column_sums(objective_.gauss_newton(array("v", weights_.cols()))), file_["Gv"], single_));
    }
  }

  void expect_newton(CurvatureForm form) {
    const json& run = file_["newton"];
    const json& given = run["options"];
    const NewtonOptions options{given["GNsize"].get<Index>(),
                                given["lambda"],
                                given["drop"],
                                given["boost"],
                                given["xi"],
                                given["CGmax"],
                                given["eta"],
                                form};
    restart();
    const Summary summary = minimize(objective_, weights_, options, {.max_iterations = given["iter_max"]});
    ASSERT_EQ(summary.history.size(), run["iterations"].size());
    for (std::size_t i = 0; i < summary.history.size(); ++i) {
      ASSERT_EQ(summary.history[i].details.size(), run["iterations"][i].size());
      for (const auto& [name, value] : summary.history[i].details) {
        SCOPED_TRACE(name + " of iteration " + std::to_string(i + 1));
        expect_near(value, run["iterations"][i].at(name), name == "alpha" || name == "cg_steps" ? 0 : amplified_);
      }
    }
    EXPECT_TRUE(agree(weights_, run["final_theta"], amplified_));
    EXPECT_EQ(predicted(), run["final_predicted"]);
    expect_first_direction(options, run);
  }

  template <class Options>
  void expect_descent(const json& run, const Options& options) {
    for (Index steps = 0; steps <= run["options"]["steps"]; ++steps) {
      restart();
      minimize(objective_, weights_, options, {.max_iterations = steps});
      if (steps < run["options"]["steps"]) {
        expect_near(value_of(unpenalized_, weights_), run["loss_before_step"][steps], single_);
      }
    }
    expect_near(value_of(objective_, weights_), run["final_f"], single_);
    EXPECT_TRUE(agree(weights_, run["final_theta"], single_));
  }

  const json& operator[](const char* key) const { return file_[key]; }

 private:
  void expect_first_direction(const NewtonOptions& options, const json& run) {
    restart();
    const Matrix start = weights_.clone();
    const Matrix gradient = gradient_of(objective_, start);
    minimize(objective_, weights_, options, {.max_iterations = 1});
    const Matrix step = start.create();
    const double alpha = run["iterations"][0]["alpha"];
    add(weights_, start, step, 1 / alpha, -1 / alpha);
    const json& first = run["first_direction"];
    EXPECT_TRUE(agree(step, first["d"], amplified_));
    expect_near((gradient * transpose(step)).at(0, 0), first["gd"], amplified_);
    const Matrix curved = column_sums(objective_.gauss_newton(step));
    add(curved, step, curved, 1, penalty());
    expect_near((curved * transpose(step)).at(0, 0), first["dGd"], amplified_);
  }

  Matrix array(const char* key, Index cols) const {
    const auto values = file_[key].get<std::vector<double>>();
    return Matrix(std::ssize(values) / cols, cols, values).to(network_.dtype()).to(network_.device());
  }

  Matrix targets() const {
    Matrix one_hots = inputs_.create(inputs_.rows(), network_.outputs());
    one_hots.generate([&](Index row, Index col) { return file_["labels"][row] == file_["classes"][col] ? 1 : 0; });
    return one_hots;
  }

  double penalty() const {
    return file_["C"].is_string() ? 0 : 1 / (file_["C"].get<double>() * static_cast<double>(inputs_.rows()));
  }
  void restart() const { weights_.copy_from(array("theta", weights_.cols())); }

  json predicted() const {
    json labels;
    for (const Index col : row_argmax(network_(inputs_)).columns.to_vector<Index>()) {
      labels.push_back(file_["classes"][col]);
    }
    return labels;
  }

  static void expect_near(double actual, double expected, double tolerance) {
    EXPECT_NEAR(actual, expected, tolerance * std::abs(expected));
  }

  static testing::AssertionResult agree(const Matrix& actual, const json& expected, double tolerance) {
    return is_close_to_largest(actual, expected.get<std::vector<double>>(), tolerance);
  }

  json file_;
  NetworkDescription description_;
  Network network_;
  Matrix weights_, inputs_;
  NetworkObjective objective_, unpenalized_;
  double single_, amplified_;
};

ON_EVERY_DEVICE(SimpleNnConvolutionTest);

TEST_P(SimpleNnConvolutionTest, ReproducesEveryArrayAndIteration) {
  for (const char* name : {"square_defaults", "rect_stride_backtrack", "unregularised_cgmax"}) {
    SCOPED_TRACE(name);
    SimpleNnCase reference(name, dtype(), device());
    reference.expect_evaluations();
    reference.expect_newton(CurvatureForm::stored);
    reference.expect_newton(CurvatureForm::matrix_free);
    const json& sgd = reference["sgd"]["options"];
    reference.expect_descent(reference["sgd"], SgdOptions{sgd["lr"], sgd["decay"], sgd["momentum"]});
    reference.expect_descent(reference["adam"], AdamOptions{reference["adam"]["options"]["lr"]});
  }
}

}  // namespace
}  // namespace tandem
