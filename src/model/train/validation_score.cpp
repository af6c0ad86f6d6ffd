#include "model/train/validation_score.h"

#include <algorithm>
#include <numeric>

#include "model/model.h"
#include "model/preprocess/fitted.h"
#include "model/preprocess/inputs.h"

namespace tandem {

ValidationScore::ValidationScore(const TrainingProblem& problem, const Dataset& data)
    : network_(problem.network.to(problem.network.device().members().front(), problem.network.dtype())),
      task_(problem.preprocessor.task),
      loss_(problem.training.loss.loss) {
  const Preprocessor& preprocessor = problem.preprocessor;
  const InputLayout layout(preprocessor.encoding, preprocessor.feature_count(), problem.plan.data.category_form());
  inputs_ =
      coded_inputs(data.features.placed(layout.scaling_of_columns(preprocessor.scaling), network_, {}), preprocessor);
  wanted_ = network_targets(data, preprocessor, problem.plan, Dtype::float64);
  weights_ = data.weights.empty() ? std::vector<double>(data.rows(), 1) : data.weights;
  const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  for (double& weight : weights_) weight /= total;
}

double ValidationScore::operator()(const Matrix& parameters) const {
  network_.parameters().copy_from(parameters);
  const Matrix placed = inputs_.values.cols() == network_.inputs() ? network_(inputs_.values) : network_(inputs_);
  const Matrix outputs = placed.to(Device()).to(Dtype::float64);
  return task_ == Task::classify ? accuracy(outputs) : r_squared(outputs);
}

double ValidationScore::accuracy(const Matrix& outputs) const {
  const Index width = outputs.cols();
  double wrong = 0;
  for (Index row = 0; row < outputs.rows(); ++row) {
    const std::span<const double> found = outputs.values<double>().subspan(row * width, width);
    const std::span<const double> wanted = wanted_.values<double>().subspan(row * width, width);
    const bool is_right =
        loss_ == Loss::binary_cross_entropy
            ? std::ranges::equal(found, wanted, [](double logit, double label) { return (logit > 0) == (label > 0); })
            : wanted[std::ranges::max_element(found) - found.begin()] > 0;
    if (!is_right) wrong += weights_[row];
  }
  return std::max(0.0, 1 - wrong);
}

double ValidationScore::r_squared(const Matrix& outputs) const {
  const Index width = outputs.cols();
  const std::span<const double> found = outputs.values<double>();
  const std::span<const double> wanted = wanted_.values<double>();
  double sum = 0;
  for (Index col = 0; col < width; ++col) {
    // Differences from the first row keep a constant target's variance at exactly 0.
    const auto gap = [&](Index row) { return wanted[row * width + col] - wanted[col]; };
    double mean = 0;
    for (Index row = 0; row < outputs.rows(); ++row) mean += weights_[row] * gap(row);
    double error = 0;
    double variance = 0;
    for (Index row = 0; row < outputs.rows(); ++row) {
      const double miss = to_scaled_target(found[row * width + col], loss_) - wanted[row * width + col];
      error += weights_[row] * miss * miss;
      variance += weights_[row] * (gap(row) - mean) * (gap(row) - mean);
    }
    sum += variance > 0 ? 1 - error / variance : static_cast<double>(error == 0);
  }
  return sum / static_cast<double>(width);
}

}  // namespace tandem
