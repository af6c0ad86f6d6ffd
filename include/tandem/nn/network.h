#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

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

// An image is one row of a matrix, laid out as [height][width][channels].
struct ImageShape {
  Index height = 1, width = 1, channels = 1;

  Index size() const { return height * width * channels; }
  bool operator==(const ImageShape&) const = default;
};

// "28 x 28 x 1"
std::string to_string(const ImageShape& shape);

// A size along each of an image's axes.
struct Extent {
  Index y = 1, x = 1;

  bool operator==(const Extent&) const = default;
};

// A cross-correlation with a bias, or a pooling, and then the activation. Rows and columns that fill no window are
// dropped. Of equal values in a window, maxpool takes the leftmost, and of those the highest.
struct ImageLayer {
  enum class Kind { conv, maxpool, avgpool };

  Kind kind = Kind::conv;
  ImageShape input, output;
  Extent kernel, stride, pad;
  Activation activation = Activation::linear;
  Index first_parameter = 0;  // Weights are [filter][kernel y][kernel x][channel] from here, and biases follow them.

  Index filters() const { return kind == Kind::conv ? output.channels : 0; }
  Index fan_in() const { return kernel.y * kernel.x * input.channels; }
  Index first_bias() const { return first_parameter + filters() * fan_in(); }
  Index end_parameter() const { return first_bias() + filters(); }
};

// Ways to draw start weights.
enum class Initializer {
  normal,         // As Network::initialize(seed) describes.
  range,          // Weights and biases are uniform in [low, high).
  consistent,     // The same, but the very numbers of Encog 3.4's generator, which starts from 1000 + seed.
  nguyen_widrow,  // From the range, and then each unit's are scaled to the length 0.7 * hidden units^(1 / inputs).
};

std::string_view to_string(Initializer initializer);
Initializer parse_initializer(std::string_view name);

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

struct NetworkDescription {
  std::string text;
  ImageShape input;
};

// The network in the text of one of simpleNN's config files. `source` names the file in messages.
NetworkDescription parse_network_config(std::string_view text, std::string_view source = "the config");

}  // namespace TANDEM_PUBLIC tandem
