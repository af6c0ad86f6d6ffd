#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/matrix/matrix.h"
#include "tandem/nn/layers.h"

namespace TANDEM_PUBLIC tandem {

// Layers and their parameters. Like a Matrix it is a handle: copies share the parameters.
class Network {
 public:
  // `text` is like "dense(64) tanh dense(10)". The parameters start as initialize(0) sets them.
  Network(std::string_view text, Index inputs, Dtype dtype = Dtype::float32, const Device& device = {});
  // `text` may start like "conv(32,kernel=5,stride=1,pad=2) relu maxpool(2)". It may also be a preset, with its number
  // of outputs unless that is 10: CNN_4layers, CNN_7layers, VGG11, VGG13, VGG16 or VGG19(100).
  Network(std::string_view text, const ImageShape& input, Dtype dtype = Dtype::float32, const Device& device = {});

  // Those on images come first, and then the dense ones.
  const std::vector<ImageLayer>& image_layers() const { return image_layers_; }
  const std::vector<DenseLayer>& layers() const { return layers_; }
  const ImageShape& input_shape() const { return input_shape_; }
  Index inputs() const { return input_shape_.size(); }
  Index outputs() const { return layers_.empty() ? image_layers_.back().output.size() : layers_.back().units; }
  Dtype dtype() const { return parameters_.dtype(); }
  const Device& device() const { return parameters_.device(); }

  // 1 x count, first layer first. Write to it with copy_from() or a solver.
  const Matrix& parameters() const { return parameters_; }
  // Zero biases, and normal weights of variance 2 / inputs before a ReLU and 1 / inputs otherwise. In a network with
  // image layers, a linear layer has 2 / inputs too. A seed means the same on every device.
  void initialize(std::uint64_t seed, Initializer initializer = Initializer::normal, double low = -1,
                  double high = 1) const;

  // An independent copy.
  Network to(const Device& device, Dtype dtype) const;

  // The outputs for each row of `inputs`, which has the network's dtype. The result is on the inputs' device.
  Matrix operator()(const Matrix& inputs) const;
  // For each output of a dense network, its derivatives by the inputs: a matrix like them.
  std::vector<Matrix> derivatives(const Matrix& inputs) const;

 private:
  ImageShape input_shape_;
  std::vector<ImageLayer> image_layers_;
  std::vector<DenseLayer> layers_;
  Matrix parameters_;
};

// The text that describes the layers.
std::string to_string(const Network& network);

}  // namespace TANDEM_PUBLIC tandem
