// A dense model as one C99 file. The user's names appear only in string literals.

#include <algorithm>

#include "core/fail.h"
#include "model/export.h"

namespace tandem {
namespace {

constexpr std::string_view interface_text =
    R"(/* A network exported by Tandem. C99; it needs only the standard library's mathematics (-lm).
 * It uses no heap and keeps no state, so any number of threads may call it. */

#include <math.h>

/* Takes the values of {stem}_input_names, in their own units, and gives
 * {meaning} {stem}_output_names. */
void {stem}_predict_double(const double* inputs, double* outputs);
{for_floats}

enum {{ {stem}_INPUTS = {inputs}, {stem}_OUTPUTS = {outputs} }};

)";

constexpr std::string_view layer_text = R"(
/* A layer's parameters are its weights, unit by unit, and then its biases. */
static void {stem}_layer(const {real}* parameters, const {real}* in, int inputs, {real}* out, int units) {{
  for (int unit = 0; unit < units; ++unit) {{
    {real} sum = parameters[units * inputs + unit];
    for (int i = 0; i < inputs; ++i) sum += parameters[unit * inputs + i] * in[i];
    out[unit] = sum;
  }}
}}

void {stem}_predict_double(const double* inputs, double* outputs) {{
  {real} values0[{stem}_INPUTS];
  for (int i = 0; i < {stem}_INPUTS; ++i) {{
    values0[i] = ({real})(({input} - {stem}_offsets[i]) / {stem}_divisors[i]);
  }}
  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = 0;
  for (int member = 0; member < {members}; ++member) {{
    const {real}* parameters = {stem}_parameters + member * {parameters};
{layers}    for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] += (double)values{last}[i] / {members};
  }}
)";

constexpr std::string_view regression_text = R"(  for (int i = 0; i < {stem}_OUTPUTS; ++i) {{
    outputs[i] = outputs[i] * {stem}_target_divisors[i] + {stem}_target_offsets[i];
  }}
)";

constexpr std::string_view probability_text = R"(  double greatest = outputs[0], total = 0;
  for (int i = 1; i < {stem}_OUTPUTS; ++i) greatest = fmax(greatest, outputs[i]);
  for (int i = 0; i < {stem}_OUTPUTS; ++i) {{
    outputs[i] = {share};
    total += outputs[i];
  }}
  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] /= total;
)";

constexpr std::string_view wrapper_text = R"(
void {stem}_predict(const float* inputs, float* outputs) {{
  double wide_inputs[{stem}_INPUTS], wide_outputs[{stem}_OUTPUTS];
  for (int i = 0; i < {stem}_INPUTS; ++i) wide_inputs[i] = (double)inputs[i];
  {stem}_predict_double(wide_inputs, wide_outputs);
  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = (float)wide_outputs[i];
}}
)";

// A C string literal. Escapes are octal, which ends after three digits. Two question marks could start a trigraph.
std::string c_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    quoted += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return quoted + '"';
}

template <class T, class Print>
std::string c_array(std::string_view declaration, const std::vector<T>& values, const Print& print) {
  std::string text = fmt::format("{}[{}] = {{", declaration, values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    text += fmt::format("{}{},", i % 4 == 0 ? "\n  " : " ", print(values[i]));
  return text + "\n};\n";
}

std::string c_numbers(const std::string& name, const std::vector<double>& values, bool is_float = false) {
  return c_array(fmt::format("static const {} {}", is_float ? "float" : "double", name), values, [&](double value) {
    return is_float ? fmt::format("{:.8e}f", value) : fmt::format("{:.16e}", value);
  });
}

std::string c_activation(const std::string& x, Activation activation, bool is_float) {
  const char* const suffix = is_float ? "f" : "";
  switch (activation) {
    case Activation::linear: return x;
    case Activation::sigmoid: return fmt::format("1 / (1 + exp{}(-{}))", suffix, x);
    case Activation::tanh: return fmt::format("tanh{}({})", suffix, x);
    case Activation::relu: return fmt::format("{0} < 0 ? 0 : {0}", x);
    case Activation::silu:
    case Activation::gelu: break;
  }
  fail<DataError>("the activation {} cannot be exported as C", to_string(activation));
}

std::string layer_calls(const Network& network, const std::string& stem, bool is_float) {
  std::string text;
  for (Index depth = 1; const DenseLayer& layer : dense_layers(network.layers())) {
    text += fmt::format("    {0} values{1}[{2}];\n    {3}_layer(parameters + {4}, values{5}, {6}, values{1}, {2});\n",
                        is_float ? "float" : "double", depth, layer.units, stem, layer.first_parameter, depth - 1,
                        layer.inputs);
    const std::string value = fmt::format("values{}[i]", depth++);
    if (layer.activation == Activation::linear) continue;
    text += fmt::format("    for (int i = 0; i < {}; ++i) {} = {};\n", layer.units, value,
                        c_activation(value, layer.activation, is_float));
  }
  return text;
}

}  // namespace

std::string c_source(const ModelState& model, const Signature& signature, const std::string& stem) {
  using fmt::arg;
  const Preprocessor& preprocessor = model.preprocessor;
  const Network& network = model.network();
  const bool is_float = network.dtype() == Dtype::float32;
  const bool classifies = preprocessor.task == Task::classify;
  const bool fills = !preprocessor.encoding.fills.empty();
  std::vector<double> parameters;
  for (const Network& member : model.ensemble()) {
    std::ranges::copy(member.parameters().to_vector<double>(), std::back_inserter(parameters));
  }

  const std::string for_floats =
      signature.fits_float32() ? fmt::format("void {}_predict(const float* inputs, float* outputs);", stem)
                               : "/* There is no function for floats, which have too few digits for these values. */";
  std::string text = fmt::format(interface_text, arg("stem", stem), arg("for_floats", for_floats),
                                 arg("inputs", preprocessor.inputs()), arg("outputs", preprocessor.outputs()),
                                 arg("meaning", classifies ? "the probability of each label in" : "the values of"));
  text += c_array(fmt::format("const char* const {}_input_names", stem), signature.input_names, c_literal);
  text += c_array(fmt::format("const char* const {}_output_names", stem), signature.output_names, c_literal);
  if (fills) text += c_numbers(stem + "_fills", preprocessor.encoding.fills);
  text += c_numbers(stem + "_offsets", preprocessor.scaling.offsets) +
          c_numbers(stem + "_divisors", preprocessor.scaling.divisors);
  if (!classifies) {
    text += c_numbers(stem + "_target_offsets", preprocessor.target_scaling.offsets);
    text += c_numbers(stem + "_target_divisors", preprocessor.target_scaling.divisors);
  }
  text += c_numbers(stem + "_parameters", parameters, is_float);

  text += fmt::format(
      layer_text, arg("stem", stem), arg("real", is_float ? "float" : "double"),
      arg("input", fills ? fmt::format("(isfinite(inputs[i]) ? inputs[i] : {}_fills[i])", stem) : "inputs[i]"),
      arg("members", model.ensemble().size()), arg("parameters", network.parameters().size()),
      arg("layers", layer_calls(network, stem, is_float)), arg("last", network.layers().size()));
  const std::string_view share = model.loss == Loss::cross_entropy
                                     ? "exp(outputs[i] - greatest)"
                                     : "greatest > 0 ? fmax(outputs[i], 0) : exp(outputs[i] - greatest)";
  text += classifies ? fmt::format(probability_text, arg("stem", stem), arg("share", share))
                     : fmt::format(regression_text, arg("stem", stem));
  return text + "}\n" + (signature.fits_float32() ? fmt::format(wrapper_text, arg("stem", stem)) : "");
}

}  // namespace tandem
