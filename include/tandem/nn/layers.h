#pragma once

#include <string>
#include <string_view>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

enum class Activation { linear, sigmoid, tanh, relu };

std::string_view to_string(Activation activation);
Activation parse_activation(std::string_view name);

// For a row with outputs z and targets y:
enum class Loss {
  squared,        // |z - y|^2
  cross_entropy,  // -sum(y * log(softmax(z))), where y holds probabilities, usually one_hot().
  huber,          // For each error e: e^2 up to huber_delta, and beyond it the tangent there.
};

std::string_view to_string(Loss loss);
Loss parse_loss(std::string_view name);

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

struct NetworkDescription {
  std::string text;
  ImageShape input;
};

// The network in the text of one of simpleNN's config files. `source` names the file in messages.
NetworkDescription parse_network_config(std::string_view text, std::string_view source = "the config");

}  // namespace TANDEM_PUBLIC tandem
