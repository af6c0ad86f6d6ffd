#include "model/train/row_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/progress.h"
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

using SortKey = std::pair<std::vector<std::uint64_t>, std::vector<std::string>>;

// The values in rising order come first, so that the order of the columns decides only ties. Text comes last.
SortKey sort_key(const Table& table, Index row) {
  const std::vector<double> values = table.read_or_nan(row, row + 1).to_vector<double>();
  std::vector<std::uint64_t> bits(2 * values.size());
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = std::bit_cast<std::uint64_t>(values[i % values.size()]);
  std::ranges::sort(std::span(bits).first(values.size()));
  std::vector<std::string> texts;
  for (Index col = 0; col < table.cols(); ++col) {
    if (std::isnan(values[col])) texts.push_back(table.text(row, col));
  }
  return {std::move(bits), std::move(texts)};
}

// On a few rows, a solver magnifies the rounding of its sums. Sorting makes the sums the same in any order of rows.
Dataset repeated_and_sorted(const Dataset& data, const ProgressCallback& progress) {
  const Table table = Table::join({data.features.table(), data.targets});
  std::vector<Index> rows;
  for (Index row = 0; row < table.rows(); ++row) {
    rows.insert(rows.end(), data.weights.empty() ? 1 : static_cast<std::size_t>(data.weights[row]), row);
  }
  // A row whose weight is zero is never looked at.
  std::vector<SortKey> keys(table.rows());
  const Index rows_per_report = std::max<Index>(1, (1 << 20) / table.cols());
  for (Index done = 0; const Index row : rows) {
    if (keys[row].first.empty()) keys[row] = sort_key(table, row);
    if (++done % rows_per_report == 0) notify_progress(progress, "sorting", done, std::ssize(rows));
  }
  std::ranges::stable_sort(rows, [&](Index a, Index b) { return keys[a] < keys[b]; });
  return {data.features.select_rows(rows), data.targets.select_rows(rows), data.cluster};
}

}  // namespace

Dataset weighted(Dataset data, const Preprocessor& preprocessor, const DataPlan& plan, bool sorts_few) {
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
  const double effective_rows = data.effective_rows();
  if (effective_rows == 0) fail<DataError>("every row's weight is zero");
  if (sorts_few && effective_rows < 200 && !data.features.is_on_gpu() && data.has_whole_weights()) {
    return repeated_and_sorted(data, plan.progress);
  }
  if (std::ranges::count(weights, 0) == 0) return data;
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(weights); ++row) {
    if (weights[row] > 0) rows.push_back(row);
  }
  return data.select_rows(rows);
}

}  // namespace tandem
