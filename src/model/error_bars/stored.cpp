#include "model/error_bars/stored.h"

#include <cmath>

#include "core/fail.h"
#include "model/preprocess/inputs.h"

namespace tandem {
namespace {

constexpr Index error_bar_fields = 3 + error_bar_levels, ramp_fields = 5;

void put_numbers(TensorFile& file, const std::string& name, const std::vector<double>& values) {
  file.tensors[name] = Matrix(1, std::ssize(values), values);
}

// The tensor's numbers, which must be finite and make whole records of `fields` numbers.
std::vector<double> read_records(const StoredReader& file, const std::string& name, Index fields) {
  return file.reals(name, std::max<Index>(1, file.tensor(name).size() / fields) * fields).to_vector<double>();
}

bool is_whole_below(double value, Index end) {
  return value == std::floor(value) && value >= 0 && value < static_cast<double>(end);
}

}  // namespace

void put_domain(TensorFile& file, const Domain& domain) {
  put_numbers(file, "domain_least", domain.least);
  put_numbers(file, "domain_greatest", domain.greatest);
  put_numbers(file, "domain_widths", domain.widths);
  put_numbers(file, "domain_factors", domain.factors);
  put_numbers(file, "domain_limits", {domain.margin, domain.usual_distance, domain.greatest_distance});
  file.tensors["domain_references"] = Matrix(1, std::ssize(domain.references), domain.references);
}

std::optional<Domain> read_domain(const StoredReader& file, const Preprocessor& preprocessor) {
  if (!file.has("domain_limits")) return std::nullopt;
  const InputLayout layout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code);
  const auto of_columns = [&](const std::string& name) { return file.reals(name, layout.cols()).to_vector<double>(); };
  const std::vector<double> limits = file.reals("domain_limits", 3).to_vector<double>();
  const std::vector<double> references = read_records(file, "domain_references", layout.cols());
  Domain domain{.least = of_columns("domain_least"),
                .greatest = of_columns("domain_greatest"),
                .widths = of_columns("domain_widths"),
                .margin = limits[0],
                .factors = of_columns("domain_factors"),
                .code_columns = layout.code_columns(),
                .references = {references.begin(), references.end()},
                .usual_distance = limits[1],
                .greatest_distance = limits[2]};
  if (std::ranges::min(limits) <= 0 || std::ranges::min(domain.widths) <= 0)
    fail<DataError>("its domain's limits and widths are not all above 0");
  return domain;
}

void put_error_bars(TensorFile& file, const std::vector<ErrorBar>& bars) {
  std::vector<double> fields, ramps;
  for (double target = 0; const ErrorBar& bar : bars) {
    fields.insert(fields.end(), {bar.intercept, bar.least_deviation, bar.target_deviation});
    fields.insert(fields.end(), bar.multiples.begin(), bar.multiples.end());
    for (const auto& [signal, from, to, rise] : bar.ramps)
      ramps.insert(ramps.end(), {target, static_cast<double>(signal), from, to, rise});
    ++target;
  }
  if (!fields.empty()) put_numbers(file, "error_bars", fields);
  if (!ramps.empty()) put_numbers(file, "error_ramps", ramps);
}

std::vector<ErrorBar> read_error_bars(const StoredReader& file, const Preprocessor& preprocessor) {
  if (!file.has("error_bars")) return {};
  if (preprocessor.task != Task::regress) fail<DataError>("it is a classifier, but has error bars");
  const Index targets = preprocessor.outputs();
  const std::vector<double> fields = file.reals("error_bars", targets * error_bar_fields).to_vector<double>();
  std::vector<ErrorBar> bars(targets);
  for (const double* own = fields.data(); ErrorBar & bar : bars) {
    bar = {own[0], {}, own[1], own[2], {own + 3, own + error_bar_fields}};
    if (bar.least_deviation <= 0 || bar.multiples[0] != 0 || !std::ranges::is_sorted(bar.multiples))
      fail<DataError>("'error_bars' has a deviation that is not above 0, or intervals that do not nest");
    own += error_bar_fields;
  }
  if (!file.has("error_ramps")) return bars;
  const Index signals = file.has("domain_limits") ? first_column_signal + file.tensor("domain_least").size() : 1;
  const std::vector<double> ramps = read_records(file, "error_ramps", ramp_fields);
  for (const double* own = ramps.data(); own < ramps.data() + ramps.size(); own += ramp_fields) {
    if (!is_whole_below(own[0], targets) || !is_whole_below(own[1], signals) || own[2] >= own[3])
      fail<DataError>("'error_ramps' has a ramp that does not fit the model");
    bars[static_cast<Index>(own[0])].ramps.push_back({static_cast<Index>(own[1]), own[2], own[3], own[4]});
  }
  return bars;
}

}  // namespace tandem
