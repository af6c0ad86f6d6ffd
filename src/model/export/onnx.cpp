// A model as ONNX operators. The scaling is in float64, as in Tandem. The rest is in float32, which every runtime has,
// unless float32 would lose the answer.

#include "core/fail.h"
#include "io/formats/safetensors.h"
#include "model/export.h"
#include "model/export/onnx_graph.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

using Type = OnnxGraph::Type;

Type real_type(bool is_wide) { return is_wide ? Type::float64 : Type::float32; }

class OnnxTranslator {
 public:
  OnnxTranslator(const ModelState& model, const Signature& signature)
      : model_(model), preprocessor_(model.preprocessor), signature_(signature) {
    const ImageShape& image = model.network().input_shape();
    row_shape_ = model.network().takes_images() ? std::vector{image.height, image.width, image.channels}
                                                : std::vector{image.size()};
  }

  std::string translate() {
    const std::string inputs = scaled(graph_.input("inputs", real_type(signature_.has_wide_inputs), row_shape_));
    std::vector<std::string> members;
    for (const Network& member : model_.ensemble()) members.push_back(outputs_of(member, inputs));
    const std::string outputs = mean(members);
    preprocessor_.task == Task::classify ? classify(outputs) : regress(outputs);
    return graph_.model(
        {{"input_names", encode_list(signature_.input_names)}, {"output_names", encode_list(signature_.output_names)}});
  }

 private:
  std::string row_of(const std::vector<double>& values) { return graph_.constant(Type::float64, row_shape_, values); }

  std::string scaled(const std::string& inputs) {
    std::string x = graph_.cast(inputs, Type::float64);
    if (!preprocessor_.encoding.fills.empty()) {
      // x - x is NaN exactly when x is NaN or infinite.
      const std::string is_missing = graph_.apply("IsNaN", {graph_.apply("Sub", {inputs, inputs})});
      x = graph_.apply("Where", {is_missing, row_of(preprocessor_.encoding.fills), x});
    }
    x = graph_.apply("Sub", {x, row_of(preprocessor_.scaling.offsets)});
    return graph_.cast(graph_.apply("Div", {x, row_of(preprocessor_.scaling.divisors)}), network_type_);
  }

  // ONNX Runtime has no Mean in float64.
  std::string mean(const std::vector<std::string>& members) {
    if (members.size() == 1) return members[0];
    const std::string count = graph_.constant(network_type_, {}, {static_cast<double>(members.size())});
    return graph_.apply("Div", {graph_.apply("Sum", members), count});
  }

  std::string parameters(const Network& network, Index first, Index last, const std::vector<Index>& shape) {
    const Matrix& all = network.parameters();
    return graph_.constant(network_type_, shape, all.reshape(all.size(), 1).slice(first, last).to_vector<double>());
  }

  std::string activated(const std::string& x, Activation activation) {
    switch (activation) {
      case Activation::linear: return x;
      case Activation::sigmoid: return graph_.apply("Sigmoid", {x});
      case Activation::tanh: return graph_.apply("Tanh", {x});
      case Activation::relu: return graph_.apply("Relu", {x});
      case Activation::silu:
      case Activation::gelu: break;
    }
    fail<DataError>("the activation {} cannot be exported as ONNX", to_string(activation));
  }

  // ONNX has channels before rows and columns.
  std::string channels_first(const std::string& x) {
    return graph_.apply("Transpose", {x}, {.lists = {{"perm", {0, 3, 1, 2}}}});
  }

  std::string image_layer(const Network& network, const ImageLayer& layer, const std::string& x) {
    const OnnxAttributes window{.lists = {{"kernel_shape", {layer.kernel.y, layer.kernel.x}},
                                          {"strides", {layer.stride.y, layer.stride.x}},
                                          {"pads", {layer.pad.y, layer.pad.x, layer.pad.y, layer.pad.x}}}};
    switch (layer.kind) {
      case ImageLayer::Kind::maxpool: return graph_.apply("MaxPool", {x}, window);
      case ImageLayer::Kind::avgpool: return graph_.apply("AveragePool", {x}, window);
      case ImageLayer::Kind::conv: {
        const std::string filters =
            channels_first(parameters(network, layer.first_parameter, layer.first_bias(),
                                      {layer.filters(), layer.kernel.y, layer.kernel.x, layer.input.channels}));
        const std::string biases = parameters(network, layer.first_bias(), layer.end_parameter(), {layer.filters()});
        return graph_.apply("Conv", {x, filters, biases}, window);
      }
    }
    fail<DataError>("a layer of this network cannot be exported as ONNX");
  }

  std::string outputs_of(const Network& network, std::string x) {
    if (network.takes_images()) {
      x = channels_first(x);
      for (const Layer& layer : network.layers()) {
        if (const auto* image = layer.get_if<ImageLayer>())
          x = activated(image_layer(network, *image, x), image->activation);
      }
      x = graph_.apply("Flatten", {graph_.apply("Transpose", {x}, {.lists = {{"perm", {0, 2, 3, 1}}}})});
    }
    for (const DenseLayer& layer : dense_layers(network.layers())) {
      const std::string weights =
          parameters(network, layer.first_parameter, layer.first_bias(), {layer.units, layer.inputs});
      const std::string biases = parameters(network, layer.first_bias(), layer.end_parameter(), {layer.units});
      x = activated(graph_.apply("Gemm", {x, weights, biases}, {.integers = {{"transB", 1}}}), layer.activation);
    }
    return x;
  }

  void regress(const std::string& outputs) {
    const std::vector shape = {preprocessor_.outputs()};
    std::string y = graph_.cast(outputs, Type::float64);
    y = graph_.apply("Mul", {y, graph_.constant(Type::float64, shape, preprocessor_.target_scaling.divisors)});
    y = graph_.apply("Add", {y, graph_.constant(Type::float64, shape, preprocessor_.target_scaling.offsets)});
    const Type type = real_type(signature_.has_wide_outputs);
    graph_.output("prediction", graph_.cast(y, type), type, shape);
  }

  // The rule of to_probabilities(), as operators.
  std::string probabilities(const std::string& outputs) {
    std::string softmax = graph_.apply("Softmax", {outputs});
    if (model_.loss == Loss::cross_entropy) return softmax;
    const std::string positive = graph_.apply("Relu", {outputs});
    const std::string total = graph_.apply("ReduceSum", {positive, graph_.constant(std::vector<Index>{1})});
    const std::string has_any = graph_.apply("Greater", {total, graph_.constant(Type::float32, {}, {0})});
    return graph_.apply("Where", {has_any, graph_.apply("Div", {positive, total}), softmax});
  }

  void classify(std::string outputs) {
    if (signature_.has_wide_network) outputs = graph_.cast(outputs, Type::float32);
    graph_.output("probabilities", probabilities(outputs), Type::float32, {preprocessor_.outputs()});
    std::vector<Index> numbers;
    for (const std::string& label : preprocessor_.labels) {
      if (const std::optional<Index> number = parse_integer(label)) numbers.push_back(*number);
    }
    const bool is_numeric = signature_.has_integer_labels && numbers.size() == preprocessor_.labels.size();
    const std::string labels = is_numeric ? graph_.constant(numbers) : graph_.constant(preprocessor_.labels);
    const std::string winners = graph_.apply("ArgMax", {outputs}, {.integers = {{"axis", 1}, {"keepdims", 0}}});
    graph_.output("label", graph_.apply("Gather", {labels, winners}), is_numeric ? Type::int64 : Type::string, {});
  }

  const ModelState& model_;
  const Preprocessor& preprocessor_;
  const Signature& signature_;
  Type network_type_ = real_type(signature_.has_wide_network);
  std::vector<Index> row_shape_;
  OnnxGraph graph_;
};

}  // namespace

std::string onnx_bytes(const ModelState& model, const Signature& signature) {
  return OnnxTranslator(model, signature).translate();
}

}  // namespace tandem
