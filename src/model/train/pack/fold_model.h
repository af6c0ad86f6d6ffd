#pragma once

// Candidates that a full-batch solver fits on the host, outside the pack.

#include "model/train/pack/held_out_loss.h"

namespace tandem {

// The rows of one fit, and the scored rows of the folds that it holds out.
struct FoldSplit {
  HostRows training;
  CodedInputs held;
};

// Fits that each hold out `folds_each` of the folds, and train on at most `most_rows` of the other rows.
std::vector<FoldSplit> fold_splits(const FoldedRows& rows, Index folds_each, Index most_rows);

struct FoldModel {
  std::string name;
  std::vector<Network> networks = {};  // One for each split, in float64 on the CPU.
  HeldOutputs outputs = {};
  double training_loss = 0;  // Of the first network.

  // Takes the network of the next split.
  void add(const Network& network, const FoldSplit& split);
};

// What fit() gives on the first rank, on every rank. Their processors may round differently.
FoldModel fitted_on_first_rank(const Cluster& cluster, Index inputs, const std::function<FoldModel()>& fit);

}  // namespace tandem
