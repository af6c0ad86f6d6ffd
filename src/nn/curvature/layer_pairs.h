#pragma once

// A dense network's J'J without its Jacobian.
//
// J's entry for a weight is a delta times an input. So an entry of J'J sums, over the rows, a product of two deltas
// times a product of two inputs, and the block for two layers is one matrix product of such pairs. The sum over the
// outputs moves into the pair of deltas, so the outputs no longer multiply the work. Within one layer neither pair's
// order matters, which halves the work.

#include "core/arithmetic.h"
#include "core/progress.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// Each row of the data has a row of features. In it, a layer has its inputs and then a 1, and its deltas for each
// output. Each of these runs starts at an even column.
struct LayerFeatures {
  Index inputs_column, inputs_and_one;
  Index deltas_column, units;
  Index first_parameter;

  Index deltas_stride() const { return round_up(units, 2); }
};

// The features are padded with rows of zeros to a multiple of this. One more row follows, for vectors to run into.
constexpr Index feature_rows_unit = 16;

// Two layers, the first no earlier than the second.
struct LayerPair {
  LayerFeatures first, second;
  Index outputs;

  // The numbers of pairs, in whole cells of side x side as pairs.cl numbers them.
  Index delta_pairs(Index side) const { return count(first.units, second.units, side); }
  Index input_pairs(Index side) const { return count(first.inputs_and_one, second.inputs_and_one, side); }

 private:
  Index count(Index down, Index across, Index side) const {
    const Index rows = ceil_div(down, side);
    const bool is_one_layer = first.first_parameter == second.first_parameter;
    return side * side * (is_one_layer ? rows * (rows + 1) / 2 : rows * ceil_div(across, side));
  }
};

// Adds the layers' block to the lower triangle of `gram`. The rows are cut into slices with sums of their own, as far
// as those sums fit in `room` values.
void add_layer_pair_on_cpu(const LayerPair& layers, const Matrix& features, Index room, const Matrix& gram,
                           const ShouldContinue& should_continue);
void add_layer_pair_on_gpu(const LayerPair& layers, const Matrix& features, Index room, const Matrix& gram);

}  // namespace tandem
