#pragma once

// The shape that a pack's networks share, laid out for training.
//
// Features: the numbers, the other columns that are no codes, each category's embedding, and last the mixes of each
//           number's waves. A member without waves therefore takes a prefix. Each feature has a learned scale.
// Weights:  each layer's as [input][PACK_PITCH(units)], so that vectors run along the units. The padding stays zero.
// Waves:    for each number, [2 + PACK_MIXES][waves]: frequencies, phases and mixing weights.

#include <span>
#include <vector>

#include "tandem/nn/layers.h"

namespace tandem {

#include "nn/pack/structs.cl"

struct PackColumn {
  bool has_waves = false;
  Index categories = 0;         // Above 0 if the column holds codes. The code -1 has an embedding of zeros.
  bool seems_constant = false;  // Its weights start at zero, since no gradient may ever correct them.
};

struct PackUnits {
  Index units;
  Activation activation;
};

struct PackLayout {
  PackLayout(std::vector<PackColumn> columns, const std::vector<PackUnits>& dense, Index waves, Index embedding_size);

  int features_of(bool has_waves) const { return has_waves ? sizes.features : sizes.first_mix; }
  int padded_units() const { return layers.back().units_before + PACK_PITCH(layers.back().units); }
  // The multiply-adds that one row's forward pass is worth, which is how a pack's work is counted.
  double row_work(bool has_waves) const;
  // Random start weights, with which the network's outputs are `biases`. `frequency` is the deviation of the waves'
  // frequencies, or 0 for a member without waves.
  std::vector<double> start_weights(std::uint64_t seed, double frequency, std::span<const double> biases) const;

  std::vector<PackColumn> columns;
  PackSizes sizes = {};
  std::vector<PackSource> sources;
  std::vector<PackLayer> layers;
};

}  // namespace tandem
