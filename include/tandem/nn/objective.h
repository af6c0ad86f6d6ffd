#pragma once

#include <memory>
#include <string_view>

#include "tandem/nn/network.h"
#include "tandem/optim/objective.h"

namespace tandem {

// For a row with outputs z and targets y:
enum class Loss {
  squared,        // |z - y|^2
  cross_entropy,  // -sum(y * log(softmax(z))), where y holds probabilities, usually one_hot().
};

std::string_view to_string(Loss loss);
Loss parse_loss(std::string_view name);

struct LossOptions {
  Loss loss = Loss::squared;
  double l2 = 0;  // Adds l2 / 2 * |weights|^2, biases included.
};

// The mean loss of a network over rows of data, as a function of its parameters.
class NetworkObjective final : public SampledObjective {
 public:
  // Inputs and targets have the network's dtype, and are moved to its device if they are elsewhere.
  NetworkObjective(const Network& network, const Matrix& inputs, const Matrix& targets,
                   const LossOptions& options = {});
  ~NetworkObjective() override;

  Index rows() const override;
  Evaluation evaluate(const Matrix& weights) override;
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) override;
  Matrix loss(const Matrix& weights) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tandem
