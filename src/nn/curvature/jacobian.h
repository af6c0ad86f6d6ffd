#pragma once

#include "nn/curvature/layer_pairs.h"
#include "nn/staged/held_rows.h"

namespace tandem {

// LeastSquaresObjective's factor A for a dense network. A has a row for each output of each row of the data.
class Jacobian {
 public:
  Jacobian(const Layers& layers, const Matrix& like, const RowLoss& loss, const HeldRows& inputs,
           const HeldRows& targets);

  // Fills `block` with the rows of A for the data's rows from `first` on.
  void fill_factor(const Matrix& weights, Index first, const Matrix& block);
  // Fills the lower triangle of A'A by pairs of layers, or returns false if forming A would take less work or memory.
  bool fill_gram(const Matrix& weights, const Matrix& gram, const ShouldContinue& should_continue);

 private:
  // Calls take(chunk, output) with that output's deltas in the chunk's changes.
  void vjp_of_rows(Index first, Index rows, const std::function<void(const StageChunk&, Index)>& take);
  void fill_features(Index first, Index rows, const Matrix& features);

  StagedNetwork network_;
  const HeldRows& inputs_;
  const HeldRows& targets_;
  std::vector<LayerPair> pairs_;
  std::vector<LayerFeatures> layers_;
  std::vector<std::size_t> stages_;  // The stage of each layer's sums.
  Index features_ = 0;               // The number of features in a row, as layer_pairs.h lays them out.
};

}  // namespace tandem
