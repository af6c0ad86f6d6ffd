#pragma once

// All ranks' rows, scaled and dealt into folds. Every rank holds them all, since the ranks share out the networks.

#include "model/train/problem.h"
#include "nn/pack/pack.h"

namespace tandem {

// A run of places in the order of the rows.
struct Fold {
  Index begin = 0, rows = 0;
  Index first_scored = 0,
        scored = 0;  // Its first `scored` rows are those from `first_scored` on among the scored rows.
};

// Some of the rows, in float64 on the CPU.
struct HostRows {
  Matrix inputs, targets;
  std::vector<double> weights;  // Empty, or one for each row.
};

struct FoldedRows {
  FoldedRows() = default;
  // These two are collective.
  explicit FoldedRows(const TrainingProblem& problem);
  // Replaces the preprocessor and the inputs.
  void load_inputs(const TrainingProblem& problem, const Preprocessor& fitted, const Device& device);

  Index places() const { return std::ssize(order); }
  Index scored_rows() const { return folds.empty() ? 0 : folds.back().first_scored + folds.back().scored; }
  // The fold that a candidate's network holds out, which is empty if none is.
  Fold fold_of(Index copy) const { return folds.empty() ? Fold() : folds[copy % std::ssize(folds)]; }

  // The rows of folds [first, end) that are scored.
  std::vector<Index> scored_in(Index first, Index end) const;
  // Up to `most` of the rows outside folds [first, end), drawn evenly.
  std::vector<Index> outside(Index first, Index end, Index most) const;
  void keep_scored(Index count);  // Only the first of the scored rows stay so.
  HostRows on_host(const std::vector<Index>& rows) const;
  HostRows targets_on_host(const std::vector<Index>& rows) const;  // Without the inputs.
  PackRows on(const Device& device) const;

  Preprocessor preprocessor;  // The problem's, in which an unknown code stands for zeros, as it does in a pack.
  RowLoss loss;
  Matrix inputs;                            // On the first of the training's devices.
  Matrix targets;                           // On the CPU.
  Matrix raw_targets;                       // A regression's, in their own units.
  std::vector<double> weights;              // Empty, or one for each row. The mean of the training rows' is 1.
  std::vector<std::int32_t> first_copies;   // As repeats.h gives them, if the folds keep copies together.
  std::vector<std::int32_t> first_entries;  // The same, with the rows that were entered again.
  std::vector<std::int32_t> order;
  std::vector<Fold> folds;  // Those that are held out.
};

}  // namespace tandem
