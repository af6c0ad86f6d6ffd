// The parameters are data and the networks of one shape share a function, so the code stays short for the compiler.

#include "model/export/c_networks.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "model/export/c_layers.h"
#include "model/export/gelu.h"

namespace tandem {
namespace {

constexpr std::string_view shape_functions = R"(
/* Adds a network's share to the outputs. Its layers are {text}. */
static void {stem}_shape{shape}(const {real}* parameters, const {real}* values0, double share, double* outputs) {{
{forward}  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] += share * (double)values{last}[i];
}}

/* Adds its share to the Jacobian, by a backward pass for each output. */
static void {stem}_shape{shape}_jacobian(const {real}* parameters, const {real}* values0, double share, double* jacobian) {{
{forward_with_slopes}  for (int output = 0; output < {stem}_OUTPUTS; ++output, jacobian += {stem}_INPUTS) {{
    {real} deltas{last}[{stem}_OUTPUTS] = {{0}};
    deltas{last}[output] = 1;
{backward}    for (int i = 0; i < {stem}_INPUTS; ++i) jacobian[i] += share * (double)deltas0[i];
  }}
}}
)";

constexpr std::string_view activation_with_slopes = R"(  {real} slopes{depth}[{units}];
  for (int i = 0; i < {units}; ++i) {{
    const {real} sum = values{depth}[i], value = {value};
    values{depth}[i] = value;
    slopes{depth}[i] = {slope};
  }}
)";

constexpr std::string_view shape_calls = R"(  for (int member = 0; member < {members}; ++member) {{
    {stem}_shape{shape}{suffix}({stem}_parameters{shape} + member * {parameters}, inputs, {stem}_shares{shape}[member], {result});
  }}
)";

constexpr std::string_view networks_functions = R"(
static void {stem}_networks(const {real}* inputs, double* outputs) {{
  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = 0;
{calls}}}

static void {stem}_networks_jacobian(const {real}* inputs, double* jacobian) {{
  for (int i = 0; i < {stem}_OUTPUTS * {stem}_INPUTS; ++i) jacobian[i] = 0;
{jacobian_calls}}}
)";

class CNetworkWriter {
 public:
  CNetworkWriter(const ModelState& model, const CText& c) : model_(model), c_(c) {}

  std::string write() {
    using fmt::arg;
    std::map<std::string, std::vector<std::size_t>> shapes;
    for (std::size_t i = 0; i < model_.ensemble().size(); ++i) shapes[to_string(model_.ensemble()[i])].push_back(i);
    std::string arrays, functions, calls, jacobian_calls;
    for (Index shape = 0; const auto& [text, members] : shapes) {
      const Network& network = model_.ensemble()[members.front()];
      const auto calls_of = [&, count = members.size()](std::string_view suffix, std::string_view result) {
        return c_(shape_calls, arg("shape", shape), arg("members", count), arg("suffix", suffix), arg("result", result),
                  arg("parameters", network.parameters().size()));
      };
      arrays += arrays_of(shape, members);
      functions += functions_of(shape, network);
      calls += calls_of("", "outputs");
      jacobian_calls += calls_of("_jacobian", "jacobian");
      ++shape;
    }
    for (const std::string_view helper : helpers_) arrays += c_(helper);
    return arrays + functions + c_(networks_functions, arg("calls", calls), arg("jacobian_calls", jacobian_calls));
  }

 private:
  // A layer's statements. At depth N they fill valuesN from the array before it, and on the way back, deltasN fills the
  // array before it.
  struct Passes {
    std::string forward, backward;
  };

  std::string arrays_of(Index shape, const std::vector<std::size_t>& members) const {
    const std::vector<double> all_shares = model_.shares_or_equal();
    std::vector<double> shares, parameters;
    for (const std::size_t member : members) {
      shares.push_back(all_shares[member]);
      std::ranges::copy(model_.ensemble()[member].parameters().to_vector<double>(), std::back_inserter(parameters));
    }
    const std::string name = fmt::format("parameters{}", shape);
    return c_.array(fmt::format("shares{}", shape), shares) +
           (model_.network().dtype() == Dtype::float32
                ? c_.array(name, std::vector<float>(parameters.begin(), parameters.end()))
                : c_.array(name, parameters));
  }

  std::string functions_of(Index shape, const Network& network) {
    using fmt::arg;
    std::string forward, with_slopes, backward;
    for (Index depth = 1, inputs = network.inputs(); const Layer& layer : network.layers()) {
      const Index units = layer.outputs();
      const Passes own = layer.visit([](const ImageLayer&) -> Passes { fail<DataError>("C has no layers for images"); },
                                     [&](const auto& known) { return passes_of(known, depth); });
      const std::string sums = c_("  {real} values{0}[{1}];\n", depth, units) + own.forward;
      forward += sums;
      with_slopes += sums;
      backward.insert(0, c_("    {real} deltas{0}[{1}];\n", depth - 1, inputs) + own.backward);
      if (const Activation activation = layer.activation(); activation != Activation::linear) {
        forward += fmt::format("  for (int i = 0; i < {}; ++i) values{}[i] = {};\n", units, depth,
                               activated(fmt::format("values{}[i]", depth), activation));
        with_slopes += c_(activation_with_slopes, arg("depth", depth), arg("units", units),
                          arg("value", activated("sum", activation)), arg("slope", slope_of(activation)));
        backward.insert(0,
                        fmt::format("    for (int i = 0; i < {0}; ++i) deltas{1}[i] *= slopes{1}[i];\n", units, depth));
      }
      inputs = units;
      ++depth;
    }
    return c_(shape_functions, arg("shape", shape), arg("text", to_string(network)), arg("forward", forward),
              arg("forward_with_slopes", with_slopes), arg("backward", backward), arg("last", network.layers().size()));
  }

  Passes passes_of(const DenseLayer& layer, Index depth) {
    helpers_.insert(c_dense_functions);
    const auto call = [&](std::string_view text) {
      return c_(text, layer.first_parameter, depth - 1, layer.inputs, depth, layer.units);
    };
    return {call("  {stem}_layer(parameters + {0}, values{1}, {2}, values{3}, {4});\n"),
            call("    {stem}_layer_back(parameters + {0}, deltas{1}, {2}, deltas{3}, {4});\n")};
  }

  Passes passes_of(const GaussianLayer& layer, Index /*depth*/) {
    helpers_.insert(c_gaussian_functions);
    return {c_("  {stem}_gaussian(parameters, values0, {0}, values1, {1});\n", layer.inputs, layer.units),
            c_("    {stem}_gaussian_back(parameters, deltas0, {0}, deltas1, values0, values1, {1});\n", layer.inputs,
               layer.units)};
  }

  Passes passes_of(const EmbedLayer& layer, Index /*depth*/) {
    Passes passes;
    for (const EmbedRun& run : layer.runs) {
      const auto add = [&](std::string_view forward, std::string_view backward) {
        const auto call = [&](std::string_view text) {
          return c_(text, run.first_parameter, run.first_input, run.inputs, run.first_output, layer.waves, layer.mixes,
                    layer.size);
        };
        passes.forward += call(forward);
        passes.backward += call(backward);
      };
      switch (run.kind) {
        case EmbedRun::Kind::plain:
          add("  for (int i = 0; i < {2}; ++i) values1[{3} + i] = values0[{1} + i];\n",
              "    for (int i = 0; i < {2}; ++i) deltas0[{1} + i] = deltas1[{3} + i];\n");
          break;
        case EmbedRun::Kind::numbers:
          helpers_.insert(c_numbers_functions);
          add("  {stem}_numbers(parameters + {0}, values0 + {1}, {2}, values1 + {3}, {4}, {5});\n",
              "    {stem}_numbers_back(parameters + {0}, deltas0 + {1}, {2}, deltas1 + {3}, values0 + {1}, {4}, "
              "{5});\n");
          break;
        case EmbedRun::Kind::category:
          helpers_.insert(c_category_functions);
          add("  {stem}_category(parameters + {0}, values0 + {1}, {2}, values1 + {3}, {6});\n",
              "    {stem}_category_back(parameters + {0}, deltas0 + {1}, {2}, deltas1 + {3}, {6});\n");
      }
    }
    return passes;
  }

  std::string activated(const std::string& x, Activation activation) const {
    switch (activation) {
      case Activation::linear: return x;
      case Activation::sigmoid: return c_("1 / (1 + exp{f}(-{0}))", x);
      case Activation::tanh: return c_("tanh{f}({0})", x);
      case Activation::relu: return c_("{0} < 0 ? 0 : {0}", x);
      case Activation::silu: return c_("{0} / (1 + exp{f}(-{0}))", x);
      case Activation::gelu:
        return c_("{0} / (1 + exp{f}(-{0} * ({1}{f} + {2}{f} * {0} * {0})))", x, gelu_linear, gelu_cubic);
    }
    fail<DataError>("the activation {} cannot be exported as C", to_string(activation));
  }

  // The derivative of a unit's `value` by its `sum`. A gated unit's gate is value / sum.
  std::string slope_of(Activation activation) const {
    switch (activation) {
      case Activation::linear: return "1";
      case Activation::sigmoid: return "value * (1 - value)";
      case Activation::tanh: return "1 - value * value";
      case Activation::relu: return "value > 0 ? 1 : 0";
      case Activation::silu: return c_("sum == 0 ? 0.5{f} : value / sum + value * (1 - value / sum)");
      case Activation::gelu:
        return c_(
            "sum == 0 ? 0.5{f} : value / sum + value * (1 - value / sum) * ({0}{f} + {1}{f} * fmin{f}(sum * sum, "
            "1e4{f}))",
            gelu_linear, 3 * gelu_cubic);
    }
    fail<DataError>("the activation {} cannot be exported as C", to_string(activation));
  }

  const ModelState& model_;
  const CText& c_;
  std::set<std::string_view> helpers_;  // Only those in use, since compilers warn of the others.
};

}  // namespace

std::string c_networks(const ModelState& model, const CText& c) { return CNetworkWriter(model, c).write(); }

}  // namespace tandem
