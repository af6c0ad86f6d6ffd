// A model on a table as one C99 file. It holds its own declarations, so it compiles without its header.

#include "model/export.h"
#include "model/export/c_error_bars.h"
#include "model/export/c_interface.h"
#include "model/export/c_networks.h"
#include "model/export/c_scaling.h"

namespace tandem {
namespace {

constexpr std::string_view opening_text =
    R"(/* A network exported by Tandem. C99; it needs only the standard library's mathematics (-lm).
 * It uses no heap and keeps no state, so any number of threads may call it. */

#include <math.h>

)";

constexpr std::string_view predict_text = R"(
/* The networks' outputs, which for a regression are the scaled targets. */
static void {stem}_run(const double* inputs, double* outputs) {{
  {real} scaled[{stem}_INPUTS];
  for (int i = 0; i < {stem}_INPUTS; ++i) scaled[i] = ({real}){stem}_scaled(inputs, i);
  {stem}_networks(scaled, outputs);
{exponentials}}}

void {stem}_predict_double(const double* inputs, double* outputs) {{
  {stem}_run(inputs, outputs);
{last}}}

void {stem}_jacobian(const double* inputs, double* outputs, double* jacobian) {{
  {real} scaled[{stem}_INPUTS];
  for (int i = 0; i < {stem}_INPUTS; ++i) scaled[i] = ({real}){stem}_scaled(inputs, i);
  {stem}_networks_jacobian(scaled, jacobian);
  {stem}_predict_double(inputs, outputs);
  for (int i = 0; i < {stem}_INPUTS; ++i) {{
    const double slope = {stem}_scaled_slope(inputs, i);
{mean}    for (int k = 0; k < {stem}_OUTPUTS; ++k) {{
      const double delta = jacobian[k * {stem}_INPUTS + i];
      jacobian[k * {stem}_INPUTS + i] = {change} * slope;
    }}
  }}
}}
)";

constexpr std::string_view exponentials_text =
    "  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = exp(outputs[i]);\n";

constexpr std::string_view regression_text =
    "  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = {stem}_target(outputs[i], i);\n";

constexpr std::string_view multilabel_text =
    "  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = 1 / (1 + exp(-outputs[i]));\n";

constexpr std::string_view probability_text = R"(  double greatest = outputs[0], total = 0;
  for (int i = 1; i < {stem}_OUTPUTS; ++i) greatest = fmax(greatest, outputs[i]);
  for (int i = 0; i < {stem}_OUTPUTS; ++i) {{
    outputs[i] = {0};
    total += outputs[i];
  }}
  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] /= total;
)";

constexpr std::string_view mean_delta_text = R"(    double mean = 0;
    for (int k = 0; k < {stem}_OUTPUTS; ++k) mean += outputs[k] * jacobian[k * {stem}_INPUTS + i];
)";

constexpr std::string_view wrapper_text = R"(
void {stem}_predict(const float* inputs, float* outputs) {{
  double wide_inputs[{stem}_INPUTS], wide_outputs[{stem}_OUTPUTS];
  for (int i = 0; i < {stem}_INPUTS; ++i) wide_inputs[i] = (double)inputs[i];
  {stem}_predict_double(wide_inputs, wide_outputs);
  for (int i = 0; i < {stem}_OUTPUTS; ++i) outputs[i] = (float)wide_outputs[i];
}}
)";

// How the networks' outputs become predictions or probabilities.
struct CEnding {
  std::string statements;
  std::string change;     // The derivative of prediction k, from the networks' `delta`, as Model::derivatives() has it.
  std::string mean = {};  // Statements that `change` needs.
};

CEnding c_ending(const ModelState& model, const CText& c) {
  if (model.preprocessor.task == Task::regress)
    return {c(regression_text), c("delta * {stem}_target_slope(outputs[k], k)")};
  if (model.preprocessor.is_multilabel()) return {c(multilabel_text), "delta * outputs[k] * (1 - outputs[k])"};
  if (model.loss == Loss::cross_entropy)
    return {c(probability_text, "exp(outputs[i] - greatest)"), "(delta - mean) * outputs[k]", c(mean_delta_text)};
  return {c(probability_text, "greatest > 0 ? fmax(outputs[i], 0) : exp(outputs[i] - greatest)"), "delta"};
}

}  // namespace

std::string c_source(const ModelState& model, const Signature& signature, const std::string& stem) {
  using fmt::arg;
  const CText c(stem, model.network().dtype());
  const bool is_poisson = model.loss == Loss::poisson;
  const CEnding ending = c_ending(model, c);
  std::string text = c(opening_text) + c_declarations(model, signature, stem) + '\n';
  text += c.exported_array("input_names", signature.input_names);
  text += c.exported_array("output_names", signature.output_names);
  text += c_scaling(model.preprocessor, is_poisson, c);
  text += c_networks(model, c);
  text += c(predict_text, arg("exponentials", is_poisson ? c(exponentials_text) : ""), arg("last", ending.statements),
            arg("mean", ending.mean), arg("change", ending.change));
  if (signature.fits_float32()) text += c(wrapper_text);
  return text + c_error_bars(model, c);
}

}  // namespace tandem
