#include "model/export/onnx_network.h"

#include <numbers>
#include <utility>

#include "core/fail.h"
#include "model/export/gelu.h"

namespace tandem {
namespace {

class OnnxNetworkWriter {
 public:
  OnnxNetworkWriter(OnnxGraph& graph, const Network& network, OnnxGraph::Type type)
      : graph_(graph), network_(network), type_(type), parameters_(network.parameters().to_vector<double>()) {}

  std::string outputs_of(std::string x) {
    bool holds_images = network_.takes_images();
    const auto as_rows = [&] {
      return std::exchange(holds_images, false) ? graph_.apply("Flatten", {transposed(x, {0, 2, 3, 1})}) : x;
    };
    if (holds_images) x = channels_first(x);
    for (const Layer& layer : network_.layers()) {
      x = layer.visit([&](const EmbedLayer& embed) { return embed_layer(embed, x); },
                      [&](const GaussianLayer& units) { return gaussian_layer(units, x); },
                      [&](const ImageLayer& image) { return image_layer(image, x); },
                      [&](const DenseLayer& dense) { return dense_layer(dense, as_rows()); });
      x = activated(x, layer.activation());
    }
    return as_rows();
  }

 private:
  std::string number(double value) { return graph_.constant(type_, {}, {value}); }

  std::string parameters(Index first, Index last, const std::vector<Index>& shape) {
    return graph_.constant(type_, shape, {parameters_.begin() + first, parameters_.begin() + last});
  }

  std::string transposed(const std::string& x, const std::vector<Index>& axes) {
    return graph_.apply("Transpose", {x}, {.lists = {{"perm", axes}}});
  }

  // The rows as [input][row][1].
  std::string by_input(const std::string& rows) {
    return graph_.apply("Unsqueeze", {transposed(rows, {1, 0}), graph_.constant(std::vector<Index>{2})});
  }

  // ONNX has channels before rows and columns.
  std::string channels_first(const std::string& x) { return transposed(x, {0, 3, 1, 2}); }

  std::string activated(const std::string& x, Activation activation) {
    switch (activation) {
      case Activation::linear: return x;
      case Activation::sigmoid: return graph_.apply("Sigmoid", {x});
      case Activation::tanh: return graph_.apply("Tanh", {x});
      case Activation::relu: return graph_.apply("Relu", {x});
      case Activation::silu: return times_sigmoid(x, x);
      case Activation::gelu: {
        const std::string square = graph_.apply("Mul", {x, x});
        const std::string cubic = graph_.apply("Mul", {square, number(gelu_cubic)});
        return times_sigmoid(x, graph_.apply("Mul", {x, graph_.apply("Add", {cubic, number(gelu_linear)})}));
      }
    }
    fail<DataError>("the activation {} cannot be exported as ONNX", to_string(activation));
  }

  std::string times_sigmoid(const std::string& x, const std::string& gate) {
    return graph_.apply("Mul", {x, graph_.apply("Sigmoid", {gate})});
  }

  std::string dense_layer(const DenseLayer& layer, const std::string& x) {
    const std::string weights = parameters(layer.first_parameter, layer.first_bias(), {layer.units, layer.inputs});
    const std::string biases = parameters(layer.first_bias(), layer.end_parameter(), {layer.units});
    return graph_.apply("Gemm", {x, weights, biases}, {.integers = {{"transB", 1}}});
  }

  std::string image_layer(const ImageLayer& layer, const std::string& x) {
    const OnnxAttributes window{.lists = {{"kernel_shape", {layer.kernel.y, layer.kernel.x}},
                                          {"strides", {layer.stride.y, layer.stride.x}},
                                          {"pads", {layer.pad.y, layer.pad.x, layer.pad.y, layer.pad.x}}}};
    switch (layer.kind) {
      case ImageLayer::Kind::maxpool: return graph_.apply("MaxPool", {x}, window);
      case ImageLayer::Kind::avgpool: return graph_.apply("AveragePool", {x}, window);
      case ImageLayer::Kind::conv: {
        const std::string filters =
            channels_first(parameters(layer.first_parameter, layer.first_bias(),
                                      {layer.filters(), layer.kernel.y, layer.kernel.x, layer.input.channels}));
        const std::string biases = parameters(layer.first_bias(), layer.end_parameter(), {layer.filters()});
        return graph_.apply("Conv", {x, filters, biases}, window);
      }
    }
    fail<DataError>("a layer of this network cannot be exported as ONNX");
  }

  // Summing over the inputs in turn needs no tensor of rows x units x inputs, and no expanded square, which would cancel.
  std::string gaussian_layer(const GaussianLayer& layer, const std::string& x) {
    const std::string scales = parameters(0, layer.first_centre(), {layer.inputs, 1});
    const std::string centres = parameters(layer.first_centre(), layer.end_parameter(), {layer.units, layer.inputs});
    const std::string zeros =
        graph_.apply("Expand", {graph_.constant(type_, {layer.units}, std::vector(layer.units, 0.0)),
                                graph_.apply("Shape", {graph_.slice(x, 1, 0, 1)})});
    const std::string squares = graph_.fold(type_, zeros, {by_input(x), transposed(centres, {1, 0}), scales},
                                            [&](const std::string& sum, const std::vector<std::string>& own) {
                                              const std::string gaps =
                                                  graph_.apply("Mul", {graph_.apply("Sub", {own[0], own[1]}), own[2]});
                                              return graph_.apply("Add", {sum, graph_.apply("Mul", {gaps, gaps})});
                                            });
    return graph_.apply("Exp", {graph_.apply("Mul", {squares, number(-0.5)})});
  }

  std::string embed_layer(const EmbedLayer& layer, const std::string& x) {
    std::vector<std::string> parts;
    parts.reserve(layer.runs.size());
    for (const EmbedRun& run : layer.runs)
      parts.push_back(embed_run(layer, run, graph_.slice(x, 1, run.first_input, run.inputs)));
    return graph_.apply("Concat", parts, {.integers = {{"axis", 1}}});
  }

  std::string embed_run(const EmbedLayer& layer, const EmbedRun& run, const std::string& x) {
    const Index first = run.first_parameter, last = first + run.parameters;
    switch (run.kind) {
      case EmbedRun::Kind::plain: return x;
      case EmbedRun::Kind::numbers:
        return embed_numbers(layer, parameters(first, last, {run.inputs, 2 + layer.mixes, layer.waves}), x);
      case EmbedRun::Kind::category:
        return graph_.apply("MatMul", {x, parameters(first, last, {run.inputs, layer.size})});
    }
    fail<DataError>("a part of the layer embed cannot be exported as ONNX");
  }

  // The axes are [number][row][wave or mix], so that one batched product mixes the waves of all the numbers.
  std::string embed_numbers(const EmbedLayer& layer, const std::string& own, const std::string& rows) {
    const std::string x = by_input(rows);
    const std::string product = graph_.apply("Mul", {x, graph_.slice(own, 1, 0, 1)});
    const std::string waves = cosine_of_turns(graph_.apply("Add", {product, graph_.slice(own, 1, 1, 1)}));
    const std::string mixed =
        graph_.apply("MatMul", {waves, transposed(graph_.slice(own, 1, 2, layer.mixes), {0, 2, 1})});
    const std::string both = graph_.apply("Concat", {x, mixed}, {.integers = {{"axis", 2}}});
    return graph_.apply("Flatten", {transposed(both, {1, 0, 2})});
  }

  std::string cosine_of_turns(const std::string& turns) {
    using enum OnnxGraph::Type;
    if (type_ == float32) return graph_.apply("Cos", {graph_.apply("Mul", {turns, number(2 * std::numbers::pi)})});

    // Not every runtime has Cos in float64. For the fraction f of a turn, it is the sine of |f - 1/2| - 1/4 turns.
    const auto size_of_difference = [&](const std::string& a, const std::string& b) {
      return graph_.apply("Abs", {graph_.apply("Sub", {a, b})});
    };
    const std::string fraction = size_of_difference(turns, graph_.cast(graph_.cast(turns, int64), float64));
    const std::string reduced = graph_.apply("Sub", {size_of_difference(fraction, number(0.5)), number(0.25)});
    return small_sine(graph_.apply("Mul", {reduced, number(2 * std::numbers::pi)}));
  }

  // Taylor's series, which at this degree leaves only rounding up to a right angle.
  std::string small_sine(const std::string& angle) {
    std::vector<double> coefficients = {1};
    for (int power = 3; power <= 21; power += 2) coefficients.push_back(-coefficients.back() / (power * (power - 1)));
    const std::string square = graph_.apply("Mul", {angle, angle});
    std::string sum = number(coefficients.back());
    for (auto next = coefficients.rbegin() + 1; next != coefficients.rend(); ++next)
      sum = graph_.apply("Add", {graph_.apply("Mul", {sum, square}), number(*next)});
    return graph_.apply("Mul", {sum, angle});
  }

  OnnxGraph& graph_;
  const Network& network_;
  OnnxGraph::Type type_;
  std::vector<double> parameters_;
};

}  // namespace

std::string add_network(OnnxGraph& graph, const Network& network, OnnxGraph::Type type, const std::string& inputs) {
  return OnnxNetworkWriter(graph, network, type).outputs_of(inputs);
}

}  // namespace tandem
