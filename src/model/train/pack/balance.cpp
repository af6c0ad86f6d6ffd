#include "model/train/pack/balance.h"

#include <algorithm>
#include <cmath>

#include "distributed/collectives.h"

namespace tandem {

void balance_totals(const ModelState& model, const FoldedRows& rows, Index count, const Cluster& cluster) {
  const auto ends_linear = [](const Network& it) { return it.layers().back().activation() == Activation::linear; };
  if (!std::ranges::all_of(model.ensemble(), ends_linear)) return;

  const Index width = rows.targets.cols();
  const std::vector<double> outputs =
      model.mean_outputs(coded_inputs(rows.inputs.slice(0, count), rows.preprocessor)).to_vector<double>();
  const std::vector<double> targets = rows.targets.slice(0, count).to_vector<double>();
  std::vector<double> shifts(width);
  for (Index col = 0; col < width; ++col) {
    double wanted = 0, predicted = 0;
    for (Index row = 0; row < count; ++row) {
      const double weight = rows.weights.empty() ? 1 : rows.weights[row];
      wanted += weight * targets[row * width + col];
      predicted += weight * std::exp(outputs[row * width + col]);
    }
    if (const double shift = std::log(wanted / predicted); std::isfinite(shift)) shifts[col] = shift;
  }
  shifts = broadcast(cluster, shifts);  // The ranks' processors may round differently.

  for (const Network& network : model.ensemble()) {
    std::vector<double> parameters = network.parameters().to_vector<double>();
    const std::span<double> biases = std::span(parameters).last(width);
    std::ranges::transform(biases, shifts, biases.begin(), std::plus());
    network.parameters().copy_from(Matrix(1, std::ssize(parameters), parameters).to(network.dtype()));
  }
}

}  // namespace tandem
