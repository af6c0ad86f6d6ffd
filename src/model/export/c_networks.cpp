// The parameters are data and the networks of one shape share a function, so the code stays short for the compiler.

#include "model/export/c_networks.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "model/export/gelu.h"

namespace tandem {
namespace {

// In these texts {f} is the suffix of float's literals and functions.

constexpr std::string_view dense_function = R"(
/* A layer's parameters are its weights, unit by unit, and then its biases. */
static void {stem}_layer(const {real}* parameters, const {real}* in, int inputs, {real}* out, int units) {{
  for (int unit = 0; unit < units; ++unit) {{
    {real} sum = parameters[units * inputs + unit];
    for (int i = 0; i < inputs; ++i) sum += parameters[unit * inputs + i] * in[i];
    out[unit] = sum;
  }}
}}
)";

constexpr std::string_view numbers_function = R"(
/* Each number gives itself and mixes of waves. Its parameters are the waves' frequencies, their phases, and the mixes. */
static void {stem}_numbers(const {real}* parameters, const {real}* in, int inputs, {real}* out, int waves, int mixes) {{
  for (int i = 0; i < inputs; ++i, parameters += (2 + mixes) * waves, out += 1 + mixes) {{
    out[0] = in[i];
    for (int mix = 0; mix < mixes; ++mix) out[1 + mix] = 0;
    for (int j = 0; j < waves; ++j) {{
      const {real} wave = cos{f}(6.283185307179586{f} * (parameters[j] * in[i] + parameters[waves + j]));
      for (int mix = 0; mix < mixes; ++mix) out[1 + mix] += parameters[(2 + mix) * waves + j] * wave;
    }}
  }}
}}
)";

constexpr std::string_view category_function = R"(
/* A category's inputs weigh the rows of its table. Most of them are usually zero. */
static void {stem}_category(const {real}* table, const {real}* in, int inputs, {real}* out, int size) {{
  for (int j = 0; j < size; ++j) out[j] = 0;
  for (int i = 0; i < inputs; ++i) {{
    if (in[i] == 0) continue;
    for (int j = 0; j < size; ++j) out[j] += in[i] * table[i * size + j];
  }}
}}
)";

constexpr std::string_view gaussian_function = R"(
/* The parameters of Gaussian units are a scale for each input, and then their centres. */
static void {stem}_gaussian(const {real}* parameters, const {real}* in, int inputs, {real}* out, int units) {{
  for (int unit = 0; unit < units; ++unit) {{
    {real} squares = 0;
    for (int i = 0; i < inputs; ++i) {{
      const {real} gap = parameters[i] * (in[i] - parameters[(1 + unit) * inputs + i]);
      squares += gap * gap;
    }}
    out[unit] = exp{f}(-squares / 2);
  }}
}}
)";

constexpr std::string_view shape_function = R"(
/* Adds a network's share to the outputs. Its layers are {text}. */
static void {stem}_shape{shape}(const {real}* parameters, const {real}* values0, double share, double* outputs) {{
{layers}  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] += share * (double)values{last}[i];
}}
)";

constexpr std::string_view shape_calls = R"(  for (int member = 0; member < {members}; ++member) {{
    {stem}_shape{shape}({stem}_parameters{shape} + member * {parameters}, inputs, {stem}_shares{shape}[member], outputs);
  }}
)";

constexpr std::string_view networks_function = R"(
static void {stem}_networks(const {real}* inputs, double* outputs) {{
  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = 0;
{calls}}}
)";

class CNetworkWriter {
 public:
  CNetworkWriter(const ModelState& model, const std::string& stem)
      : model_(model), stem_(stem), is_float_(model.network().dtype() == Dtype::float32) {}

  std::string write() {
    std::map<std::string, std::vector<std::size_t>> shapes;
    for (std::size_t i = 0; i < model_.ensemble().size(); ++i) shapes[to_string(model_.ensemble()[i])].push_back(i);
    std::string arrays, functions, calls;
    for (Index shape = 0; const auto& [text, members] : shapes) {
      const Network& network = model_.ensemble()[members.front()];
      arrays += arrays_of(shape, members);
      functions += filled(shape_function, fmt::arg("shape", shape), fmt::arg("text", text),
                          fmt::arg("layers", statements_of(network)), fmt::arg("last", network.layers().size()));
      calls += filled(shape_calls, fmt::arg("shape", shape), fmt::arg("members", members.size()),
                      fmt::arg("parameters", network.parameters().size()));
      ++shape;
    }
    for (const std::string_view helper : helpers_) arrays += filled(helper);
    return arrays + functions + filled(networks_function, fmt::arg("calls", calls));
  }

 private:
  template <class... Arguments>
  std::string filled(std::string_view text, const Arguments&... arguments) const {
    return fmt::format(fmt::runtime(text), arguments..., fmt::arg("stem", stem_),
                       fmt::arg("real", is_float_ ? "float" : "double"), fmt::arg("f", is_float_ ? "f" : ""));
  }

  std::string arrays_of(Index shape, const std::vector<std::size_t>& members) const {
    const std::vector<double> all_shares = model_.shares_or_equal();
    std::vector<double> shares, parameters;
    for (const std::size_t member : members) {
      shares.push_back(all_shares[member]);
      std::ranges::copy(model_.ensemble()[member].parameters().to_vector<double>(), std::back_inserter(parameters));
    }
    return c_numbers(fmt::format("{}_shares{}", stem_, shape), shares) +
           c_numbers(fmt::format("{}_parameters{}", stem_, shape), parameters, is_float_);
  }

  // Layer N reads the array valuesN, and fills the next.
  std::string statements_of(const Network& network) {
    std::string text;
    for (Index depth = 0; const Layer& layer : network.layers()) {
      const std::string in = fmt::format("values{}", depth), out = fmt::format("values{}", depth + 1);
      text += filled("  {real} {0}[{1}];\n", out, layer.outputs());
      text += layer.visit([&](const DenseLayer& dense) { return statement_of(dense, in, out); },
                          [&](const EmbedLayer& embed) {
                            std::string runs;
                            for (const EmbedRun& run : embed.runs) runs += statement_of(embed, run, in, out);
                            return runs;
                          },
                          [&](const GaussianLayer& units) {
                            helpers_.insert(gaussian_function);
                            return fmt::format("  {}_gaussian(parameters, {}, {}, {}, {});\n", stem_, in, units.inputs,
                                               out, units.units);
                          },
                          [](const ImageLayer&) -> std::string { fail<DataError>("C has no layers for images"); });
      if (layer.activation() != Activation::linear) {
        text += fmt::format("  for (int i = 0; i < {}; ++i) {}[i] = {};\n", layer.outputs(), out,
                            activated(out + "[i]", layer.activation()));
      }
      ++depth;
    }
    return text;
  }

  std::string statement_of(const DenseLayer& layer, const std::string& in, const std::string& out) {
    helpers_.insert(dense_function);
    return fmt::format("  {}_layer(parameters + {}, {}, {}, {}, {});\n", stem_, layer.first_parameter, in, layer.inputs,
                       out, layer.units);
  }

  std::string statement_of(const EmbedLayer& layer, const EmbedRun& run, const std::string& in,
                           const std::string& out) {
    const std::string arguments = fmt::format("parameters + {}, {} + {}, {}, {} + {}", run.first_parameter, in,
                                              run.first_input, run.inputs, out, run.first_output);
    switch (run.kind) {
      case EmbedRun::Kind::plain:
        return fmt::format("  for (int i = 0; i < {}; ++i) {}[{} + i] = {}[{} + i];\n", run.inputs, out,
                           run.first_output, in, run.first_input);
      case EmbedRun::Kind::numbers:
        helpers_.insert(numbers_function);
        return fmt::format("  {}_numbers({}, {}, {});\n", stem_, arguments, layer.waves, layer.mixes);
      case EmbedRun::Kind::category:
        helpers_.insert(category_function);
        return fmt::format("  {}_category({}, {});\n", stem_, arguments, layer.size);
    }
    fail<DataError>("a part of the layer embed cannot be exported as C");
  }

  std::string activated(const std::string& x, Activation activation) const {
    switch (activation) {
      case Activation::linear: return x;
      case Activation::sigmoid: return filled("1 / (1 + exp{f}(-{0}))", x);
      case Activation::tanh: return filled("tanh{f}({0})", x);
      case Activation::relu: return filled("{0} < 0 ? 0 : {0}", x);
      case Activation::silu: return filled("{0} / (1 + exp{f}(-{0}))", x);
      case Activation::gelu:
        return filled("{0} / (1 + exp{f}(-{0} * ({1}{f} + {2}{f} * {0} * {0})))", x, gelu_linear, gelu_cubic);
    }
    fail<DataError>("the activation {} cannot be exported as C", to_string(activation));
  }

  const ModelState& model_;
  const std::string& stem_;
  bool is_float_;
  std::set<std::string_view> helpers_;  // Only those in use, since compilers warn of the others.
};

}  // namespace

std::string c_numbers(const std::string& name, const std::vector<double>& values, bool is_float) {
  return c_array(fmt::format("static const {} {}", is_float ? "float" : "double", name), values, [&](double value) {
    return is_float ? fmt::format("{:.8e}f", value) : fmt::format("{:.16e}", value);
  });
}

std::string c_networks(const ModelState& model, const std::string& stem) { return CNetworkWriter(model, stem).write(); }

}  // namespace tandem
