#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

enum class Activation {
  linear,
  sigmoid,
  tanh,
  relu,
  silu,  // z * sigmoid(z)
  gelu,  // In the form with tanh: z / 2 * (1 + tanh(sqrt(2 / pi) * (z + 0.044715 z^3)))
};

std::string_view to_string(Activation activation);
Activation parse_activation(std::string_view name);

// The loss of one row, whose outputs are z and whose targets are y.
enum class Loss {
  squared,        // |z - y|^2
  cross_entropy,  // -sum(y * log(softmax(z))), where y holds probabilities, usually one_hot().
  huber,          // For each error e: e^2 while |e| <= LossOptions::huber_delta, and linear beyond that.
  // For labels that do not exclude each other: -sum(y * log(p) + (1 - y) * log(1 - p)), where p = sigmoid(z).
  binary_cross_entropy,
  // For counts y of at least 0, whose mean is exp(z): half the deviance, sum(exp(z) - y + y * (log(y) - z)).
  poisson,
};

std::string_view to_string(Loss loss);
Loss parse_loss(std::string_view name);

// A fully connected layer: y = activation(W x + b).
struct DenseLayer {
  Index inputs = 0;
  Index units = 0;
  Activation activation = Activation::linear;
  Index first_parameter = 0;  // Where W, as [units][inputs], starts in the network's parameters. b follows W.

  Index first_bias() const { return first_parameter + units * inputs; }
  Index end_parameter() const { return first_bias() + units; }
};

// An image is one row of a matrix, laid out as [height][width][channels].
struct ImageShape {
  Index height = 1, width = 1, channels = 1;

  Index size() const { return height * width * channels; }
  bool operator==(const ImageShape&) const = default;
};

// For example, "28 x 28 x 1".
std::string to_string(const ImageShape& shape);

// A size along each of an image's axes.
struct Extent {
  Index y = 1, x = 1;

  bool operator==(const Extent&) const = default;
};

// A convolution (a cross-correlation with a bias) or a pooling, followed by the activation. Rows and columns that fill
// no window are dropped. Of equal values in a window, maxpool takes the leftmost, and of those the topmost.
struct ImageLayer {
  enum class Kind { conv, maxpool, avgpool };

  Kind kind = Kind::conv;
  ImageShape input, output;
  Extent kernel, stride, pad;
  Activation activation = Activation::linear;
  Index first_parameter = 0;  // Where the weights start, as [filter][kernel y][kernel x][channel]. Biases follow.

  Index filters() const { return kind == Kind::conv ? output.channels : 0; }
  Index fan_in() const { return kernel.y * kernel.x * input.channels; }
  Index first_bias() const { return first_parameter + filters() * fan_in(); }
  Index end_parameter() const { return first_bias() + filters(); }
};

// Neighbouring inputs that an EmbedLayer treats alike.
struct EmbedRun {
  enum class Kind {
    plain,     // Each input passes as it is.
    numbers,   // Each input x gives x, then for each mix m the sum over j of mix[m][j] cos(2 pi (w[j] x + b[j])).
    category,  // The one-hot inputs of one column give the sum over c of input[c] table[c].
  };

  Kind kind = Kind::plain;
  Index inputs = 0, outputs = 0;
  // Each number has w[waves], b[waves] and mix[mixes][waves] in turn. A category has table[inputs][size].
  Index parameters = 0;
  Index first_input = 0, first_output = 0, first_parameter = 0;
};

// Learnt features of a table's columns: periodic ones for numbers (Gorishniy, Rubachev and Babenko 2022), and a vector
// for each category. It is a network's first layer, has no activation, and is followed by a dense layer.
struct EmbedLayer {
  Index waves = 16, mixes = 3, size = 8;
  std::vector<EmbedRun> runs = {};

  // Adds a run of `count` inputs, and works out its sizes and places from the settings above.
  void append(EmbedRun::Kind kind, Index count);

  Index inputs() const { return runs.empty() ? 0 : runs.back().first_input + runs.back().inputs; }
  Index outputs() const { return runs.empty() ? 0 : runs.back().first_output + runs.back().outputs; }
  Index end_parameter() const { return runs.empty() ? 0 : runs.back().first_parameter + runs.back().parameters; }
  // An item is a plain input, a number, or a whole category.
  Index outputs_per_item(EmbedRun::Kind kind) const;
  Index parameters_per_input(EmbedRun::Kind kind) const;
};

// Radial basis functions with a length for each input: unit u gives exp(-1/2 sum_j (scales[j] (x[j] - centres[u][j]))^2).
// It is a network's first layer, has no activation, and is followed by a dense layer. Its parameters are scales[inputs]
// and then centres[units][inputs].
struct GaussianLayer {
  Index inputs = 0;
  Index units = 0;

  Index first_centre() const { return inputs; }
  Index end_parameter() const { return first_centre() + units * inputs; }
};

// A layer of any kind. A network may start with an EmbedLayer, a GaussianLayer or ImageLayers. DenseLayers follow.
class Layer {
 public:
  explicit Layer(std::variant<EmbedLayer, GaussianLayer, ImageLayer, DenseLayer> layer) : layer_(std::move(layer)) {}

  // Calls the function that takes this kind of layer. Leaving a kind out is an error at compile time.
  template <class... Functions>
  auto visit(const Functions&... functions) const {
    struct Overloads : Functions... {
      using Functions::operator()...;
    };
    return std::visit(Overloads{functions...}, layer_);
  }
  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(layer_);
  }
  // Null if the layer is of another kind.
  template <class Kind>
  const Kind* get_if() const {
    return std::get_if<Kind>(&layer_);
  }

  Index outputs() const;
  Activation activation() const;
  Index first_parameter() const;
  Index end_parameter() const;
  // The products with weights in a forward pass over one row.
  Index multiply_adds() const;

 private:
  std::variant<EmbedLayer, GaussianLayer, ImageLayer, DenseLayer> layer_;
};

// The dense layers that end a list of layers.
std::vector<DenseLayer> dense_layers(const std::vector<Layer>& layers);

// Ways to draw the initial weights.
enum class Initializer {
  normal,         // Normal weights and zero biases, with the variances that Network::initialize() gives.
  range,          // Weights and biases are uniform in [low, high).
  consistent,     // Like `range`, with exactly the numbers of Encog 3.4's generator for the seed 1000 + seed.
  nguyen_widrow,  // Like `range`, with each unit's weights rescaled to the norm 0.7 * hidden units^(1 / inputs).
};

std::string_view to_string(Initializer initializer);
Initializer parse_initializer(std::string_view name);

// The arguments for one of Network's constructors.
struct NetworkDescription {
  std::string text;
  ImageShape input;
};

// Reads a network from the text of a simpleNN config file. `source` names the file in error messages.
NetworkDescription parse_network_config(std::string_view text, std::string_view source = "the config");

}  // namespace TANDEM_PUBLIC tandem
