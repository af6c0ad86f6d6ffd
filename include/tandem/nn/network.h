#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/matrix/matrix.h"
#include "tandem/nn/inputs.h"
#include "tandem/nn/layers.h"

namespace TANDEM_PUBLIC tandem {

// A feed-forward network: layers and their parameters. Like a Matrix it is a handle, so copies share the parameters.
class Network {
 public:
  // A network from text such as "dense(64) tanh dense(10)". The parameters start as initialize(0) sets them.
  Network(std::string_view text, Index inputs, Dtype dtype = Dtype::float32, const Device& device = {});
  // A network on images, whose text may start like "conv(32,kernel=5,stride=1,pad=2) relu maxpool(2)". The text may
  // also be a preset, which has 10 outputs unless it says: CNN_4layers, CNN_7layers, VGG11, VGG13, VGG16, VGG19(100).
  Network(std::string_view text, const ImageShape& input, Dtype dtype = Dtype::float32, const Device& device = {});

  // The image layers run first, and then the dense layers.
  const std::vector<ImageLayer>& image_layers() const { return image_layers_; }
  const std::vector<DenseLayer>& layers() const { return layers_; }
  const ImageShape& input_shape() const { return input_shape_; }
  Index inputs() const { return input_shape_.size(); }
  Index outputs() const { return layers_.empty() ? image_layers_.back().output.size() : layers_.back().units; }
  Dtype dtype() const { return parameters_.dtype(); }
  const Device& device() const { return parameters_.device(); }

  // All weights and biases in one row, the first layer's first. Change them with copy_from() or a solver.
  const Matrix& parameters() const { return parameters_; }
  // Draws the parameters afresh. A seed gives the same values on every device. The variance of `normal` weights is
  // 2 / inputs before a ReLU, or in a linear layer of a network with image layers, and is otherwise 1 / inputs.
  void initialize(std::uint64_t seed, Initializer initializer = Initializer::normal, double low = -1,
                  double high = 1) const;

  // A copy with parameters of its own.
  Network to(const Device& device, Dtype dtype) const;

  // The outputs for each row of `inputs`, which has the network's dtype. The result is on the inputs' device.
  Matrix operator()(const Matrix& inputs) const;
  // A dense network's outputs for expand(inputs), which is never formed. The result is on the values' device.
  Matrix operator()(const CodedInputs& inputs) const;
  // For each output of a dense network, a matrix shaped like `inputs` of that output's derivatives by the inputs.
  std::vector<Matrix> derivatives(const Matrix& inputs) const;

 private:
  ImageShape input_shape_;
  std::vector<ImageLayer> image_layers_;
  std::vector<DenseLayer> layers_;
  Matrix parameters_;
};

// The network's layers as text that the constructors accept.
std::string to_string(const Network& network);

}  // namespace TANDEM_PUBLIC tandem
