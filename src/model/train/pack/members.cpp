#include "model/train/pack/members.h"

#include <fmt/format.h>

#include <set>

#include "core/random.h"
#include "core/threads.h"
#include "nn/pack/networks.h"

namespace tandem {
namespace {

constexpr Index waves_per_number = 16, category_embedding_size = 8;

// Waves add nothing to a column of two values. In a wide table they would be most of the work, and learn noise.
std::vector<PackColumn> pack_columns(const FoldedRows& rows, const Matrix& sample, bool wants_waves) {
  constexpr Index most_columns_with_waves = 128;
  const std::vector<Index> categories = coded_inputs(sample, rows.preprocessor).categories;
  const InputLayout layout(rows.preprocessor.encoding, rows.preprocessor.feature_count(), CategoryForm::code);
  std::vector<PackColumn> columns(categories.size());
  const std::span<const double> values = sample.values<double>();
  for (Index col = 0; col < sample.cols(); ++col) {
    std::set<double> distinct;
    for (Index row = 0; row < sample.rows() && distinct.size() <= 2; ++row)
      distinct.insert(values[row * sample.cols() + col]);
    columns[col] = {wants_waves && distinct.size() > 2, categories[col], categories[col] == 0 && distinct.size() == 1};
  }
  for (const InputLayout::Place& place : layout.places()) {
    for (Index i = 0; i < place.columns && place.is_category; ++i) columns[place.column + i].has_waves = false;
  }
  if (std::ranges::count(columns, true, &PackColumn::has_waves) > most_columns_with_waves) {
    for (PackColumn& column : columns) column.has_waves = false;
  }
  return columns;
}

PackLayout layout_for(const TrainingProblem& problem, const FoldedRows& rows, const Matrix& sample) {
  const PackPlan& plan = problem.plan.pack;
  std::vector<PackUnits> dense;
  for (const DenseLayer& layer : dense_layers(problem.network.layers()))
    dense.push_back({layer.units, layer.activation});
  const bool wants_waves =
      std::ranges::any_of(plan.settings, [](const Setting& setting) { return setting.frequency > 0; });
  std::vector<PackColumn> columns = pack_columns(rows, sample, wants_waves && plan.start.empty());
  for (const Network& network : plan.start) mark_waves_of(network, columns);
  return {columns, dense, waves_per_number, category_embedding_size};
}

}  // namespace

PackMembers::PackMembers(const TrainingProblem& problem, const FoldedRows& rows, const HostRows& sample)
    : problem(problem),
      plan(problem.plan.pack),
      layout(layout_for(problem, rows, sample.inputs)),
      settings(plan.settings) {
  Random seeds(problem.plan.ensemble.seed + 1);
  for (Setting& setting : settings) {
    if (layout.sizes.numbers == 0) setting.frequency = 0;
    for (Index copy = 0; copy < plan.copies; ++copy) {
      const Fold fold = rows.fold_of(copy);
      all.push_back({.rate = setting.rate,
                     .decay = setting.decay,
                     .dropout = setting.dropout,
                     .has_waves = setting.frequency > 0,
                     .held_begin = fold.begin,
                     .held_rows = fold.rows,
                     .seed = seeds.bits(),
                     .activation = setting.activation});
    }
  }
}

Matrix PackMembers::start_weights(const std::vector<double>& biases) const {
  Matrix weights(std::ssize(all), layout.sizes.parameters, problem.network.dtype(), Device(),
                 "the networks of the default training");
  parallel_for(weights.rows(), [&](Index i) {
    const std::vector<double> own =
        plan.start.empty() ? layout.start_weights(~all[i].seed, settings[i / plan.copies].frequency, biases)
                           : pack_weights_of(plan.start[i], layout, all[i]);
    weights.copy_from(Matrix(1, weights.cols(), own).to(weights.dtype()), {.at = i});
  });
  return weights;
}

std::string PackMembers::name_of(Index candidate) const {
  const Setting& setting = settings[candidate];
  return fmt::format("{}, {}, rate {:.2g}, decay {:g}, dropout {:g}",
                     to_string(setting.activation.value_or(problem.network.layers()[0].activation())),
                     setting.frequency > 0 ? fmt::format("waves {:g}", setting.frequency) : "no waves", setting.rate,
                     setting.decay, setting.dropout);
}

}  // namespace tandem
