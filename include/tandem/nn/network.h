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
  // The text may start like "embed(numbers=8,plain=12,category=100,waves=16,mixes=3,size=8)": an EmbedLayer's runs,
  // which cover the inputs in order, and then its settings. Without runs, all inputs are numbers.
  // It may also start with a GaussianLayer, as in "gaussian(300) dense(1)".
  Network(std::string_view text, Index inputs, Dtype dtype = Dtype::float32, const Device& device = {});
  // A network on images, whose text may start like "conv(32,kernel=5,stride=1,pad=2) relu maxpool(2)". The text may
  // also be a preset, which has 10 outputs unless it says: CNN_4layers, CNN_7layers, VGG11, VGG13, VGG16, VGG19(100).
  Network(std::string_view text, const ImageShape& input, Dtype dtype = Dtype::float32, const Device& device = {});
  // A network that shares the row of `parameters`, and so has its dtype and device.
  static Network with_parameters(std::string_view text, const ImageShape& input, const Matrix& parameters);

  const std::vector<Layer>& layers() const { return layers_; }
  // Whether the network has a convolution or a pooling.
  bool takes_images() const { return layers_.front().is<ImageLayer>(); }
  // The layer `embed`, or null.
  const EmbedLayer* embedding() const { return layers_.front().get_if<EmbedLayer>(); }
  // Whether every layer is dense.
  bool is_dense() const { return layers_.front().is<DenseLayer>(); }
  const ImageShape& input_shape() const { return input_shape_; }
  Index inputs() const { return input_shape_.size(); }
  Index outputs() const { return layers_.back().outputs(); }
  Dtype dtype() const { return parameters_.dtype(); }
  const Device& device() const { return parameters_.device(); }

  // All weights and biases in one row, the first layer's first. Change them with copy_from() or a solver.
  const Matrix& parameters() const { return parameters_; }
  // Draws the parameters afresh. A seed gives the same values on every device. The variance of `normal` weights is
  // 2 / inputs before a ReLU, SiLU or GELU, or in a linear layer of a network with image layers, and is otherwise
  // 1 / inputs. In `embed` it is 0.01 for w, 1 / waves for a mix and 1 / size for a table; b is uniform in [0, 1).
  // In `gaussian` it is 1 for a centre, and each scale is 1 / sqrt(inputs).
  void initialize(std::uint64_t seed, Initializer initializer = Initializer::normal, double low = -1,
                  double high = 1) const;

  // A copy with parameters of its own.
  Network to(const Device& device, Dtype dtype) const;

  // The outputs for each row of `inputs`, which has the network's dtype. The result is on the inputs' device.
  Matrix operator()(const Matrix& inputs) const;
  // The outputs for expand(inputs), which is never formed. The result is on the values' device. Not for images.
  Matrix operator()(const CodedInputs& inputs) const;
  // For each output, a matrix shaped like `inputs` of that output's derivatives by the inputs. Not for images.
  std::vector<Matrix> derivatives(const Matrix& inputs) const;

 private:
  Network() = default;

  ImageShape input_shape_;
  std::vector<Layer> layers_;
  Matrix parameters_;
};

// The network's layers as text that the constructors accept.
std::string to_string(const Network& network);

}  // namespace TANDEM_PUBLIC tandem
