// A model as ONNX operators. The scaling is in float64, as in Tandem. The rest is in float32, which every runtime has,
// unless float32 would lose the answer.

#include "io/formats/safetensors.h"
#include "model/export.h"
#include "model/export/onnx_network.h"
#include "model/preprocess/squash.h"
#include "tandem/core/internal/numbers.h"
#include "tandem/model/internal/scaling.h"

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
    const std::string outputs = mean_outputs(inputs);
    if (preprocessor_.task == Task::regress) {
      regress(outputs);
    } else {
      const std::string narrow = signature_.has_wide_network ? graph_.cast(outputs, Type::float32) : outputs;
      preprocessor_.is_multilabel() ? classify_each(narrow) : classify(narrow);
    }
    return graph_.model(
        {{"input_names", encode_list(signature_.input_names)}, {"output_names", encode_list(signature_.output_names)}});
  }

 private:
  std::string number(double value) { return graph_.constant(Type::float64, {}, {value}); }
  std::string row_of(const std::vector<double>& values) { return graph_.constant(Type::float64, row_shape_, values); }

  std::string scaled(const std::string& inputs) {
    std::string x = graph_.cast(inputs, Type::float64);
    if (!preprocessor_.encoding.fills.empty()) {
      // x - x is NaN exactly when x is NaN or infinite.
      const std::string is_missing = graph_.apply("IsNaN", {graph_.apply("Sub", {inputs, inputs})});
      x = graph_.apply("Where", {is_missing, row_of(preprocessor_.encoding.fills), x});
    }
    if (has_logarithms(preprocessor_.scaling)) x = logarithms(x);
    x = graph_.apply("Sub", {x, row_of(preprocessor_.scaling.offsets)});
    x = graph_.apply("Div", {x, row_of(preprocessor_.scaling.divisors)});
    return graph_.cast(preprocessor_.scaling.scale == Scale::robust ? squashed(x) : x, network_type_);
  }

  std::string is_logarithm(const Scaling& scaling) {
    const std::string floors = graph_.constant(Type::float64, {std::ssize(scaling.log_floors)}, scaling.log_floors);
    return graph_.apply("Greater", {floors, number(0)});
  }

  // floored_log(), as operators. Where() drops what they give for a column without a logarithm.
  std::string logarithms(const std::string& x) {
    const std::string floors = row_of(preprocessor_.scaling.log_floors);
    const std::string fall = graph_.apply("Sub", {graph_.apply("Div", {x, floors}), number(1)});
    const std::string tangent = graph_.apply("Add", {graph_.apply("Log", {floors}), fall});
    const std::string logs =
        graph_.apply("Where", {graph_.apply("Greater", {floors, x}), tangent, graph_.apply("Log", {x})});
    return graph_.apply("Where", {is_logarithm(preprocessor_.scaling), logs, x});
  }

  // squash(), as operators.
  std::string squashed(const std::string& x) {
    const std::string size = graph_.apply("Abs", {x});
    const std::string divisor = graph_.apply("Add", {size, number(squash_reach - squash_knee)});
    const std::string gap = graph_.apply("Div", {number(squash_reach * squash_reach), divisor});
    const std::string bent = graph_.apply("Sub", {number(squash_knee + squash_reach), gap});
    const std::string is_far = graph_.apply("Greater", {size, number(squash_knee)});
    return graph_.apply("Where", {is_far, graph_.apply("Mul", {bent, graph_.apply("Sign", {x})}), x});
  }

  std::string mean_outputs(const std::string& inputs) {
    const std::vector<double> shares = model_.shares_or_equal();
    std::string sum;
    for (std::size_t member = 0; member < shares.size(); ++member) {
      std::string own = add_network(graph_, model_.ensemble()[member], network_type_, inputs);
      if (shares.size() > 1) own = graph_.apply("Mul", {own, graph_.constant(network_type_, {}, {shares[member]})});
      sum = member == 0 ? own : graph_.apply("Add", {sum, own});
    }
    return sum;
  }

  void regress(const std::string& outputs) {
    const std::vector shape = {preprocessor_.outputs()};
    std::string y = graph_.cast(outputs, Type::float64);
    if (model_.loss == Loss::poisson) y = graph_.apply("Exp", {y});
    y = graph_.apply("Mul", {y, graph_.constant(Type::float64, shape, preprocessor_.target_scaling.divisors)});
    y = graph_.apply("Add", {y, graph_.constant(Type::float64, shape, preprocessor_.target_scaling.offsets)});
    if (has_logarithms(preprocessor_.target_scaling))
      y = graph_.apply("Where", {is_logarithm(preprocessor_.target_scaling), graph_.apply("Exp", {y}), y});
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

  void classify_each(const std::string& outputs) {
    const std::vector shape = {preprocessor_.outputs()};
    graph_.output("probabilities", graph_.apply("Sigmoid", {outputs}), Type::float32, shape);
    const std::string is_one = graph_.apply("Greater", {outputs, graph_.constant(Type::float32, {}, {0})});
    graph_.output("label", graph_.cast(is_one, Type::int64), Type::int64, shape);
  }

  void classify(const std::string& outputs) {
    graph_.output("probabilities", probabilities(outputs), Type::float32, {preprocessor_.outputs()});
    std::vector<Index> numbers;
    for (const std::string& label : preprocessor_.labels) {
      if (const std::optional<Index> integer = parse_integer(label)) numbers.push_back(*integer);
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
