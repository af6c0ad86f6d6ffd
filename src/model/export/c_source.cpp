// A model on a table as one C99 file. The user's names appear only in string literals.

#include "model/export.h"
#include "model/export/c_networks.h"
#include "model/preprocess/squash.h"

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

constexpr std::string_view squash_text = R"(
/* Bends a value that lies far out, so that no input is huge. */
static double {stem}_squash(double x) {{
  const double knee = {knee}, reach = {reach}, excess = fabs(x) - knee;
  return excess > 0 ? copysign(knee + reach - reach / (1 + excess / reach), x) : x;
}}
)";

constexpr std::string_view predict_text = R"(
void {stem}_predict_double(const double* inputs, double* outputs) {{
  {real} scaled[{stem}_INPUTS];
  for (int i = 0; i < {stem}_INPUTS; ++i) {{
    scaled[i] = ({real}){squash}(({input} - {stem}_offsets[i]) / {stem}_divisors[i]);
  }}
  {stem}_networks(scaled, outputs);
)";

constexpr std::string_view multilabel_text =
    "  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = 1 / (1 + exp(-outputs[i]));\n";

constexpr std::string_view regression_text = R"(  for (int i = 0; i < {stem}_OUTPUTS; ++i) {{
    outputs[i] = {scaled} * {stem}_target_divisors[i] + {stem}_target_offsets[i];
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

// The statements that turn the networks' outputs into predictions or probabilities.
std::string last_statements(const ModelState& model, const std::string& stem) {
  using fmt::arg;
  if (model.preprocessor.task == Task::regress) {
    return fmt::format(regression_text, arg("stem", stem),
                       arg("scaled", model.loss == Loss::poisson ? "exp(outputs[i])" : "outputs[i]"));
  }
  if (model.preprocessor.is_multilabel()) return fmt::format(multilabel_text, arg("stem", stem));
  const std::string_view share = model.loss == Loss::cross_entropy
                                     ? "exp(outputs[i] - greatest)"
                                     : "greatest > 0 ? fmax(outputs[i], 0) : exp(outputs[i] - greatest)";
  return fmt::format(probability_text, arg("stem", stem), arg("share", share));
}

}  // namespace

std::string c_source(const ModelState& model, const Signature& signature, const std::string& stem) {
  using fmt::arg;
  const Preprocessor& preprocessor = model.preprocessor;
  const bool is_float = model.network().dtype() == Dtype::float32;
  const bool squashes = preprocessor.scaling.scale == Scale::robust;
  const bool classifies = preprocessor.task == Task::classify;
  const bool fills = !preprocessor.encoding.fills.empty();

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
  text += c_networks(model, stem);
  if (squashes)
    text += fmt::format(squash_text, arg("stem", stem), arg("knee", squash_knee), arg("reach", squash_reach));

  text += fmt::format(
      predict_text, arg("stem", stem), arg("real", is_float ? "float" : "double"),
      arg("squash", squashes ? stem + "_squash" : ""),
      arg("input", fills ? fmt::format("(isfinite(inputs[i]) ? inputs[i] : {}_fills[i])", stem) : "inputs[i]"));
  text += last_statements(model, stem);
  return text + "}\n" + (signature.fits_float32() ? fmt::format(wrapper_text, arg("stem", stem)) : "");
}

}  // namespace tandem
