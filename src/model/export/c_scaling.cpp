#include "model/export/c_scaling.h"

#include "model/preprocess/encoding.h"
#include "model/preprocess/squash.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

constexpr std::string_view squash_functions = R"(
/* Bends a value that lies far out, so that no input is huge. */
static double {stem}_squash(double x) {{
  const double knee = {knee}, reach = {reach}, excess = fabs(x) - knee;
  return excess > 0 ? copysign(knee + reach - reach / (1 + excess / reach), x) : x;
}}

static double {stem}_squash_slope(double squashed) {{
  const double knee = {knee}, reach = {reach}, rest = 1 - fmax(fabs(squashed) - knee, 0) / reach;
  return rest * rest;
}}
)";

constexpr std::string_view logarithm_functions = R"(
/* Below an input's floor, its logarithm goes on along its tangent. A floor of 0 stands for no logarithm. */
static double {stem}_log(double x, double least) {{
  return least == 0 ? x : x < least ? log(least) + (x / least - 1) : log(x);
}}

static double {stem}_log_slope(double x, double least) {{ return least == 0 ? 1 : 1 / fmax(x, least); }}
)";

constexpr std::string_view input_functions = R"(
static double {stem}_input(const double* inputs, int i) {{ return {input}; }}

static double {stem}_scaled(const double* inputs, int i) {{
  const double x = {stem}_input(inputs, i);
  return {scaled};
}}

static double {stem}_scaled_slope(const double* inputs, int i) {{
{slope}
}}

)";

constexpr std::string_view target_functions = R"(
static double {stem}_target(double scaled, int i) {{
  const double value = scaled * {stem}_target_divisors[i] + {stem}_target_offsets[i];
  return {target};
}}

static double {stem}_target_slope(double target, int i) {{
{slope}
}}

)";

std::string c_input_scaling(const Preprocessor& preprocessor, const CText& c) {
  using fmt::arg;
  const Scaling& scaling = preprocessor.scaling;
  const std::vector<double>& fills = preprocessor.encoding.fills;
  const std::vector<Index> first = preprocessor.encoding.first_inputs(preprocessor.feature_count());
  std::vector<double> slopes(preprocessor.inputs());
  for (const Index feature : numeric_features(preprocessor.encoding, preprocessor.feature_count()))
    slopes[first[feature]] = 1 / scaling.divisors[first[feature]];

  std::string text =
      c.array("offsets", scaling.offsets) + c.array("divisors", scaling.divisors) + c.array("slopes", slopes);
  if (!fills.empty()) text += c.array("fills", fills);
  std::string scaled = c("(x - {stem}_offsets[i]) / {stem}_divisors[i]");
  std::string slope = c("  (void)inputs;\n  return {stem}_slopes[i];");
  if (scaling.scale == Scale::robust) {
    text += c(squash_functions, arg("knee", squash_knee), arg("reach", squash_reach));
    scaled = c("{stem}_squash({0})", scaled);
    slope = c("  return {stem}_slopes[i] * {stem}_squash_slope({stem}_scaled(inputs, i));");
  } else if (has_logarithms(scaling)) {
    text += c.array("log_floors", scaling.log_floors) + c(logarithm_functions);
    scaled = c("({stem}_log(x, {stem}_log_floors[i]) - {stem}_offsets[i]) / {stem}_divisors[i]");
    slope = c("  return {stem}_slopes[i] * {stem}_log_slope({stem}_input(inputs, i), {stem}_log_floors[i]);");
  }
  return text + c(input_functions, arg("scaled", scaled), arg("slope", slope),
                  arg("input", c(fills.empty() ? "inputs[i]" : "isfinite(inputs[i]) ? inputs[i] : {stem}_fills[i]")));
}

std::string c_target_scaling(const Scaling& scaling, bool is_poisson, const CText& c) {
  std::string text = c.array("target_offsets", scaling.offsets) + c.array("target_divisors", scaling.divisors);
  std::string_view target = "value";
  std::string_view slope = is_poisson ? "  return target - {stem}_target_offsets[i];"
                                      : "  (void)target;\n  return {stem}_target_divisors[i];";
  if (has_logarithms(scaling)) {
    text += c.array("target_log_floors", scaling.log_floors);
    target = "{stem}_target_log_floors[i] > 0 ? exp(value) : value";
    slope = "  return {stem}_target_divisors[i] * ({stem}_target_log_floors[i] > 0 ? target : 1);";
  }
  return text + c(target_functions, fmt::arg("target", c(target)), fmt::arg("slope", c(slope)));
}

}  // namespace

std::string c_scaling(const Preprocessor& preprocessor, bool is_poisson, const CText& c) {
  return c_input_scaling(preprocessor, c) +
         (preprocessor.task == Task::regress ? c_target_scaling(preprocessor.target_scaling, is_poisson, c) : "");
}

}  // namespace tandem
