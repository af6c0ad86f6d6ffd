#include "model/train/row_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/preprocess/labels.h"

namespace tandem {
namespace {

std::vector<double> named_class_weights(const std::map<std::string, double>& named,
                                        const std::vector<std::string>& labels) {
  std::vector<double> factors(labels.size(), 1);
  for (const auto& [label, weight] : named) {
    const Index code = encode_labels(Table(std::vector{label}), labels)[0];
    if (code == unknown_label)
      fail<DataError>("there is a weight for the label {}, which no row has", in_quotes(label));
    if (!(weight >= 0 && std::isfinite(weight)))
      fail<OptionError>("a class's weight must be at least 0, not {:g}", weight);
    factors[code] = weight;
  }
  return factors;
}

std::vector<double> balancing_weights(const Dataset& data, const std::vector<Index>& classes, Index class_count) {
  std::vector<double> totals(class_count);
  for (std::size_t row = 0; row < classes.size(); ++row) totals[classes[row]] += data.weights[row];
  totals = all_reduce_sum(data.cluster, totals);
  const double each = std::accumulate(totals.begin(), totals.end(), 0.0) / static_cast<double>(class_count);
  for (double& total : totals) total = total > 0 ? each / total : 0;
  return totals;
}

}  // namespace

Dataset weighted(Dataset data, const Preprocessor& preprocessor, const DataPlan& plan) {
  std::vector<double>& weights = data.weights;
  if (plan.balances_classes || !plan.class_weights.empty()) {
    if (preprocessor.task != Task::classify) fail<OptionError>("class weights are for classifying");
    if (preprocessor.is_multilabel())
      fail<OptionError>("class weights are for one column of labels; for several targets, weigh the rows instead");
    const std::vector<Index> classes = data.classes(preprocessor.labels).to_vector<Index>();
    weights.resize(classes.size(), 1);
    const std::vector<double> factors = plan.balances_classes
                                            ? balancing_weights(data, classes, preprocessor.outputs())
                                            : named_class_weights(plan.class_weights, preprocessor.labels);
    for (std::size_t row = 0; row < classes.size(); ++row) weights[row] *= factors[classes[row]];
  }
  if (data.effective_rows() == 0) fail<DataError>("every row's weight is zero");
  if (std::ranges::count(weights, 0) == 0) return data;
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(weights); ++row) {
    if (weights[row] > 0) rows.push_back(row);
  }
  return data.select_rows(rows);
}

}  // namespace tandem
