#include "model/export/c_error_bars.h"

namespace tandem {
namespace {

static_assert(prediction_signal == 0 && distance_signal == 1 && radius_signal == 2 && first_column_signal == 3);

constexpr std::string_view domain_functions = R"(
int {stem}_out_of_range(const double* inputs) {{
  for (int i = 0; i < {stem}_INPUTS; ++i) {{
    const double x = {stem}_input(inputs, i);
    if (!(x >= {stem}_input_least[i] && x <= {stem}_input_greatest[i])) return i + 1;
  }}
  return 0;
}}

/* A row's point has a column for each input, except that a category of many values has just one, for its code. */
enum {{ {stem}_COLUMNS = {columns} }};

static int {stem}_is_code(int column) {{ return {stem}_first_inputs[column + 1] - {stem}_first_inputs[column] > 1; }}

static double {stem}_coordinate(const double* inputs, int column) {{
  const int first = {stem}_first_inputs[column];
  if (!{stem}_is_code(column)) {{
    return (double)(float)fmin(fmax({stem}_scaled(inputs, first) * {stem}_factors[column], -1e30), 1e30);
  }}
  for (int i = first; i < {stem}_first_inputs[column + 1]; ++i) {{
    if (inputs[i] == 1) return i - first;
  }}
  return -1;
}}

/* Fills the point, and gives its distance to the nearest of the references, which are some training rows' points. */
static double {stem}_distance(const double* inputs, double* point) {{
  double nearest = HUGE_VAL;
  for (int column = 0; column < {stem}_COLUMNS; ++column) point[column] = {stem}_coordinate(inputs, column);
  for (int first = 0; first < {reference_values}; first += {stem}_COLUMNS) {{
    double squares = 0;
    for (int column = 0; column < {stem}_COLUMNS; ++column) {{
      const double gap = point[column] - (double){stem}_references[first + column];
      squares += {stem}_is_code(column) && gap != 0 ? 1 : gap * gap;
    }}
    if (squares < nearest) nearest = squares;
  }}
  return sqrt(nearest);
}}

/* The most widths by which an input passes its extremes, or 0. */
static double {stem}_excess(const double* inputs) {{
  double excess = 0;
  for (int i = 0; i < {stem}_INPUTS; ++i) {{
    const double x = {stem}_input(inputs, i);
    if (isnan(x)) return HUGE_VAL;
    excess = fmax(excess, fmax({stem}_input_least[i] - x, x - {stem}_input_greatest[i]) / {stem}_widths[i]);
  }}
  return excess;
}}

int {stem}_outside(const double* inputs) {{
  double point[{stem}_COLUMNS];
  return {stem}_excess(inputs) > {margin:.16e} || {stem}_distance(inputs, point) > {greatest_distance:.16e};
}}

)";

constexpr std::string_view interval_functions = R"(
/* The deviation of a scaled target's error among ordinary rows. Its logarithm is a sum of ramps of the signals. */
static double {stem}_deviation(const double* signals, int i) {{
  double sum = {stem}_intercepts[i];
  for (int k = {stem}_first_ramps[i]; k < {stem}_first_ramps[i + 1]; ++k) {{
    const double from = {stem}_ramps[3 * k], to = {stem}_ramps[3 * k + 1], rise = {stem}_ramps[3 * k + 2];
    sum += rise * fmin(fmax((signals[{stem}_ramp_signals[k]] - from) / (to - from), 0), 1);
  }}
  return fmax(exp(sum), {stem}_least_deviations[i]);
}}

/* Away from the training rows the deviation grows, until at the horizon the model knows no more than a constant. */
static double {stem}_widened(double within, double distance, double excess, int i) {{
  const double usual = {usual:.16e}, horizon = {horizon:.16e};
  const double beyond = fmax(distance - usual, 2 * excess * horizon), ignorant = hypot(within, {stem}_target_deviations[i]);
  if (beyond <= 0) return within;
  if (beyond >= horizon) return ignorant * beyond / horizon;
  return within * pow(ignorant / within, log1p(beyond / usual) / log1p(horizon / usual));
}}

/* Half the width of an interval, in deviations. */
static double {stem}_multiple(double coverage, int i) {{
  if (!(coverage > 0 && coverage < 1)) return (double)NAN;
  const double level = -{levels_per_halving} * log2(1 - coverage);
  const int below = level < {levels} - 2 ? (int)level : {levels} - 2;
  const double* multiples = {stem}_multiples + i * {levels} + below;
  return multiples[0] + (level - below) * (multiples[1] - multiples[0]);
}}

void {stem}_interval(const double* inputs, double coverage, double* outputs, double* low, double* high) {{
  /* The signals are the scaled prediction, the distance, the point's length without its codes, and the point. */
  double signals[3 + {stem}_COLUMNS], squares = 0;
  const double* point = signals + 3;
  const double excess = {stem}_excess(inputs);
  signals[1] = {stem}_distance(inputs, signals + 3);
  for (int column = 0; column < {stem}_COLUMNS; ++column) {{
    if (!{stem}_is_code(column)) squares += point[column] * point[column];
  }}
  signals[2] = sqrt(squares);
  {stem}_run(inputs, outputs);
  for (int i = 0; i < {stem}_OUTPUTS; ++i) {{
    const double mean = signals[0] = outputs[i];
    const double half = {stem}_multiple(coverage, i) * {stem}_widened({stem}_deviation(signals, i), signals[1], excess, i);
    outputs[i] = {stem}_target(mean, i);
    low[i] = {stem}_target(mean - half, i);
    high[i] = {stem}_target(mean + half, i);
{floor}  }}
}}
)";

std::string c_domain(const Domain& domain, const Preprocessor& preprocessor, const CText& c) {
  using fmt::arg;
  std::vector<double> least, greatest, widths;
  std::vector<Index> first_inputs = {0};
  const InputLayout layout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code);
  for (Index col = 0; col < domain.cols(); ++col) {
    const auto place = std::ranges::lower_bound(layout.places(), col, {}, &InputLayout::Place::column);
    const bool is_code = place != layout.places().end() && place->column == col && place->is_coded;
    const Index inputs = is_code ? place->inputs : 1;
    least.insert(least.end(), inputs, is_code ? 0 : domain.least[col]);
    greatest.insert(greatest.end(), inputs, is_code ? 1 : domain.greatest[col]);
    widths.insert(widths.end(), inputs, is_code ? 1 : domain.widths[col]);
    first_inputs.push_back(first_inputs.back() + inputs);
  }
  return '\n' + c.exported_array("input_least", least) + c.exported_array("input_greatest", greatest) +
         c.array("widths", widths) + c.array("first_inputs", first_inputs) + c.array("factors", domain.factors) +
         c.array("references", domain.references) +
         c(domain_functions, arg("columns", domain.cols()), arg("reference_values", domain.references.size()),
           arg("margin", domain.margin), arg("greatest_distance", domain.greatest_distance));
}

std::string c_intervals(const ModelState& model, const Domain& domain, const CText& c) {
  using fmt::arg;
  std::vector<double> intercepts, ramps, least, of_targets, multiples;
  std::vector<Index> first_ramps = {0}, signals;
  for (const ErrorBar& bar : model.error_bars) {
    intercepts.push_back(bar.intercept);
    least.push_back(bar.least_deviation);
    of_targets.push_back(bar.target_deviation);
    multiples.insert(multiples.end(), bar.multiples.begin(), bar.multiples.end());
    for (const Ramp& ramp : bar.ramps) {
      signals.push_back(ramp.signal);
      ramps.insert(ramps.end(), {ramp.from, ramp.to, ramp.rise});
    }
    first_ramps.push_back(std::ssize(signals));
  }
  return c.array("intercepts", intercepts) + c.array("first_ramps", first_ramps) + c.array("ramp_signals", signals) +
         c.array("ramps", ramps) + c.array("least_deviations", least) + c.array("target_deviations", of_targets) +
         c.array("multiples", multiples) +
         c(interval_functions, arg("usual", domain.usual_distance), arg("horizon", horizon(domain)),
           arg("levels_per_halving", levels_per_halving), arg("levels", error_bar_levels),
           arg("floor", model.loss == Loss::poisson ? "    if (low[i] < 0) low[i] = 0;\n" : ""));
}

}  // namespace

std::string c_error_bars(const ModelState& model, const CText& c) {
  if (!model.domain) return {};
  return c_domain(*model.domain, model.preprocessor, c) +
         (model.error_bars.empty() ? "" : c_intervals(model, *model.domain, c));
}

}  // namespace tandem
