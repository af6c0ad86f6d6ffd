#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/matrix/matrix.h"

namespace tandem {

enum class Activation { linear, sigmoid, tanh, relu };

std::string_view to_string(Activation activation);
Activation parse_activation(std::string_view name);

// y = activation(W x + b)
struct DenseLayer {
  Index inputs = 0;
  Index units = 0;
  Activation activation = Activation::linear;
  Index first_parameter = 0;  // W is [units][inputs] from here, and b follows it.

  Index first_bias() const { return first_parameter + units * inputs; }
  Index end_parameter() const { return first_bias() + units; }
};

// Layers and their parameters. Like a Matrix it is a handle: copies share the parameters.
class Network {
 public:
  // `text` is like "dense(64) tanh dense(10)". The parameters start as initialize(0) sets them.
  Network(std::string_view text, Index inputs, Dtype dtype = Dtype::float32, const Device& device = {});

  const std::vector<DenseLayer>& layers() const { return layers_; }
  Index inputs() const { return layers_.front().inputs; }
  Index outputs() const { return layers_.back().units; }
  Dtype dtype() const { return parameters_.dtype(); }
  const Device& device() const { return parameters_.device(); }

  // 1 x count, first layer first. Write to it with copy_from() or a solver.
  const Matrix& parameters() const { return parameters_; }
  // Zero biases, and normal weights of variance 2 / inputs before a ReLU and 1 / inputs otherwise.
  // A seed means the same on every device.
  void initialize(std::uint64_t seed) const;

  // An independent copy.
  Network to(const Device& device, Dtype dtype) const;

  // The outputs for each row of `inputs`, which has the network's dtype. The result is on the inputs' device.
  Matrix operator()(const Matrix& inputs) const;

 private:
  std::vector<DenseLayer> layers_;
  Matrix parameters_;
};

// The text that describes the layers.
std::string to_string(const Network& network);
// The number of parameters that Network(text, inputs) would have, without making it.
Index count_parameters(std::string_view text, Index inputs);

}  // namespace tandem
