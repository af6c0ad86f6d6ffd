#include "nn/pack/networks.h"

#include "core/fail.h"

namespace tandem {
namespace {

Layers layers_of(const PackLayout& layout, const PackMember& member) {
  using enum EmbedRun::Kind;
  std::vector<std::pair<EmbedRun::Kind, Index>> runs;
  for (const PackColumn& column : layout.columns) {
    const EmbedRun::Kind kind = column.categories > 0                  ? category
                                : column.has_waves && member.has_waves ? numbers
                                                                       : plain;
    if (kind == category || runs.empty() || runs.back().first != kind) runs.emplace_back(kind, 0);
    runs.back().second += std::max<Index>(1, column.categories);
  }
  EmbedLayer embedding{layout.sizes.waves, PACK_MIXES, layout.sizes.embedding_size};
  for (const auto& [kind, inputs] : runs) embedding.append(kind, inputs);

  Layers layers;
  if (embedding.end_parameter() > 0) layers.emplace_back(embedding);
  for (Index inputs = embedding.outputs(); const PackLayer& layer : layout.layers) {
    const auto own = static_cast<Activation>(layer.activation);
    const Activation activation = &layer == &layout.layers.back() ? own : member.activation.value_or(own);
    layers.emplace_back(
        DenseLayer{inputs, layer.units, activation, layers.empty() ? 0 : layers.back().end_parameter()});
    inputs = layer.units;
  }
  return layers;
}

Index one_hot_inputs(const PackLayout& layout) {
  Index inputs = 0;
  for (const PackColumn& column : layout.columns) inputs += std::max<Index>(1, column.categories);
  return inputs;
}

// Where one of a network's parameters is in the pack, and the scale that multiplies it there, or -1 for none.
struct PackPlace {
  Index parameter, scale = -1;
};

// In the order of the network's parameters.
std::vector<PackPlace> pack_places(const PackLayout& layout, bool has_waves) {
  const PackSizes& sizes = layout.sizes;
  std::vector<int> source_of(layout.columns.size());
  for (int i = 0; i < std::ssize(layout.sources); ++i) source_of[layout.sources[i].column] = i;

  std::vector<PackPlace> places;
  std::vector<Index> features;  // For each input of the network's first dense layer.
  const auto add_run = [](auto& list, Index first, Index count) {
    for (Index i = 0; i < count; ++i) list.push_back({first + i});
  };
  for (const int i : source_of) {
    const PackSource source = layout.sources[i];
    if (i >= sizes.own) {
      add_run(features, sizes.own + Index{i - sizes.own} * sizes.embedding_size, sizes.embedding_size);
      add_run(places, source.parameter, layout.columns[source.column].categories * sizes.embedding_size);
      continue;
    }
    features.push_back(i);
    if (i >= sizes.numbers || !has_waves) continue;
    add_run(features, sizes.first_mix + Index{i} * PACK_MIXES, PACK_MIXES);
    add_run(places, source.parameter, Index{2 + PACK_MIXES} * sizes.waves);
  }
  for (const PackLayer& layer : layout.layers) {
    const bool is_first = &layer == &layout.layers.front();
    for (Index unit = 0; unit < layer.units; ++unit) {
      for (Index input = 0; input < (is_first ? std::ssize(features) : layer.inputs); ++input) {
        const Index row = is_first ? features[input] : input;
        places.push_back(
            {layer.weights + row * PACK_PITCH(Index{layer.units}) + unit, is_first ? sizes.scales + row : -1});
      }
    }
    add_run(places, layer.biases, layer.units);
  }
  return places;
}

}  // namespace

Network network_of(const Matrix& weights, const PackLayout& layout, const PackMember& member) {
  const std::vector<double> own = weights.to_vector<double>();
  const std::vector<PackPlace> places = pack_places(layout, member.has_waves);
  const Matrix parameters(1, std::ssize(places), Dtype::float64);
  std::ranges::transform(places, parameters.values<double>().begin(), [&](PackPlace place) {
    return own[place.parameter] * (place.scale < 0 ? 1 : own[place.scale]);
  });
  return Network::with_parameters(to_string(layers_of(layout, member)), {1, 1, one_hot_inputs(layout)}, parameters);
}

std::vector<double> pack_weights_of(const Network& network, const PackLayout& layout, const PackMember& member) {
  if (to_string(network) != to_string(layers_of(layout, member)) || network.inputs() != one_hot_inputs(layout)) {
    fail<DataError>(
        "the model's networks do not have the layers that its settings describe; name a solver to go on from it");
  }
  std::vector<double> weights(layout.sizes.parameters);
  std::fill_n(&weights[layout.sizes.scales], layout.features_of(member.has_waves), 1);
  const std::vector<double> own = network.parameters().to_vector<double>();
  for (std::size_t i = 0; const PackPlace place : pack_places(layout, member.has_waves))
    weights[place.parameter] = own[i++];
  return weights;
}

void mark_waves_of(const Network& network, std::vector<PackColumn>& columns) {
  if (network.embedding() == nullptr) return;
  for (Index col = 0; const EmbedRun& run : network.embedding()->runs) {
    const Index end = std::min(std::ssize(columns), col + (run.kind == EmbedRun::Kind::category ? 1 : run.inputs));
    for (; col < end; ++col)
      columns[col].has_waves |= run.kind == EmbedRun::Kind::numbers && columns[col].categories == 0;
  }
}

Network with_outputs_times(const Network& network, double factor) {
  Network copy = network.to(Device(), Dtype::float64);
  for (double& weight : copy.parameters().values<double>().subspan(copy.layers().back().first_parameter()))
    weight *= factor;
  return copy;
}

}  // namespace tandem
