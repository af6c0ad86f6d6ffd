#pragma once

#include <span>

#include "tandem/core/types.h"

namespace tandem {

// Two columns of the features.
struct ColumnPair {
  Index first, second;
};

// The sums come in panels of this many pairs of inputs: [panel][pair of deltas][pair of inputs].
constexpr Index pairs_per_panel = 64;

// One tile of layer_pairs.h's product, over some rows.
template <class T>
struct PairTile {
  const T* features;
  Index rows, width;
  std::span<const ColumnPair> deltas, inputs;
  Index outputs;
  ColumnPair first_deltas, output_strides;
  T* sums;  // Whole panels, which it adds to.
  Index panel_stride;
};

template <class T>
void sum_pair_tile(const PairTile<T>& tile);

}  // namespace tandem
