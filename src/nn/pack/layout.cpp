#include "nn/pack/layout.h"

#include <limits>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/random.h"

namespace tandem {

PackLayout::PackLayout(std::vector<PackColumn> all_columns, const std::vector<PackUnits>& dense, Index waves,
                       Index embedding_size)
    : columns(std::move(all_columns)) {
  const auto add_sources = [&](const auto& is_wanted) {
    for (int col = 0; col < std::ssize(columns); ++col) {
      if (is_wanted(columns[col])) sources.push_back({col, 0});
    }
    return narrow(std::ssize(sources));
  };
  sizes.columns = narrow(std::ssize(columns));
  sizes.numbers = add_sources([](const PackColumn& column) { return column.has_waves; });
  sizes.own = add_sources([](const PackColumn& column) { return !column.has_waves && column.categories == 0; });
  sizes.categories = add_sources([](const PackColumn& column) { return column.categories > 0; }) - sizes.own;
  sizes.waves = narrow(waves);
  sizes.embedding_size = narrow(embedding_size);
  sizes.first_mix = sizes.own + sizes.categories * sizes.embedding_size;
  sizes.features = sizes.first_mix + sizes.numbers * PACK_MIXES;
  sizes.layers = narrow(std::ssize(dense));
  sizes.outputs = narrow(dense.back().units);

  const auto take = [&](Index count) {
    constexpr Index most = std::numeric_limits<int>::max() / 2;  // Kernels index the parameters by an int.
    if (count > most - sizes.parameters) fail<OptionError>("the network has more than {} parameters", most);
    return std::exchange(sizes.parameters, sizes.parameters + narrow(count));
  };
  Index inputs = sizes.features;
  for (const auto& [units, activation] : dense) {
    // A transpose reads a hidden layer's weights by whole squares.
    const int weights = take((layers.empty() ? inputs : PACK_PITCH(inputs)) * PACK_PITCH(units));
    layers.push_back(
        {narrow(inputs), narrow(units), static_cast<int>(activation), weights, 0, layers.empty() ? 0 : padded_units()});
    inputs = units;
  }
  sizes.biases = sizes.parameters;
  for (PackLayer& layer : layers) layer.biases = take(PACK_PITCH(layer.units));
  sizes.scales = take(PACK_PITCH(sizes.features));
  sizes.first_wave = sizes.parameters;
  for (int i = 0; i < sizes.numbers; ++i) sources[i].parameter = take((2 + PACK_MIXES) * waves);
  take(PACK_PITCH(sizes.parameters) - sizes.parameters);
  sizes.tables = sizes.parameters;
  for (PackSource& source : std::span(sources).subspan(sizes.own)) {
    source.parameter = take(columns[source.column].categories * embedding_size);
  }
  take(PACK_PITCH(sizes.parameters) - sizes.parameters);
}

double PackLayout::row_work(bool has_waves) const {
  constexpr double work_of_cosine = 10, work_of_activation = 12;
  double work = has_waves ? work_of_cosine * sizes.numbers * sizes.waves : 0;
  for (double inputs = features_of(has_waves); const PackLayer& layer : layers) {
    work += (inputs + work_of_activation) * static_cast<double>(round_up(layer.units, PACK_PITCH(1)));
    inputs = layer.units;
  }
  return work;
}

std::vector<double> PackLayout::start_weights(std::uint64_t seed, double frequency,
                                              std::span<const double> biases) const {
  std::vector<double> all(sizes.parameters);
  Random random(seed);
  const auto uniform = [&](double deviation) { return (2 * random.uniform() - 1) * std::numbers::sqrt3 * deviation; };
  const int features = features_of(frequency > 0);
  // The last layer starts at zero.
  for (int inputs = features; const PackLayer& layer : std::span(layers).first(layers.size() - 1)) {
    const double deviation = 1 / std::sqrt(inputs);
    for (int input = 0; input < inputs; ++input) {
      std::generate_n(&all[layer.weights + input * PACK_PITCH(layer.units)], layer.units,
                      [&] { return uniform(deviation); });
    }
    std::generate_n(&all[layer.biases], layer.units, [&] { return uniform(0.5); });
    inputs = layer.units;
  }
  for (int i = 0; i < sizes.own; ++i) {
    if (columns[sources[i].column].seems_constant)
      std::fill_n(&all[Index{i} * PACK_PITCH(layers[0].units)], layers[0].units, 0);
  }
  std::ranges::copy(biases, &all[layers.back().biases]);
  std::fill_n(&all[sizes.scales], features, 1);
  for (int i = 0; i < sizes.numbers && frequency > 0; ++i) {
    double* at = &all[sources[i].parameter];
    at = std::generate_n(at, sizes.waves, [&] { return frequency * random.normal(); });
    at = std::generate_n(at, sizes.waves, [&] { return random.uniform(); });
    std::generate_n(at, PACK_MIXES * sizes.waves, [&] { return uniform(1 / std::sqrt(sizes.waves)); });
  }
  // A category that is rare must start as nearly unknown, so the tables are small.
  for (const PackSource& source : std::span(sources).subspan(sizes.own)) {
    std::generate_n(&all[source.parameter], columns[source.column].categories * sizes.embedding_size,
                    [&] { return uniform(0.05); });
  }
  return all;
}

}  // namespace tandem
