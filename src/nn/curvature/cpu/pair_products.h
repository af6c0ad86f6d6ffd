#pragma once

#include <span>

#include "tandem/matrix/matrix.h"

namespace tandem {

// Two columns of the features.
struct ColumnPair {
  Index first, second;
};

// The sums come in panels of this many pairs of inputs: [panel][pair of deltas][pair of inputs].
constexpr Index pairs_per_panel = 64;

// One tile of layer_pairs.h's product, over some rows.
struct PairTile {
  Matrix features;
  std::span<const ColumnPair> deltas, inputs;
  Index outputs;
  ColumnPair first_deltas, output_strides;
  Matrix sums;  // Whole panels, which sum_pair_tile() adds to.
  Index panel_stride;
};

void sum_pair_tile(const PairTile& tile);

}  // namespace tandem
