#pragma once

#include "tandem/model/saved_index.h"
#include "tandem/model/train_options.h"

namespace TANDEM_PUBLIC tandem {

// Fits a model. A run that diverges is a DivergenceError, and one that a limit stops while far from done warns.
// With a cluster in the options, each rank gives its own examples and gets the same model. Only the first rank writes
// checkpoints and calls `callback` and, once the rows are read, `progress`.
Training train(const Examples& examples, const TrainOptions& options = {});
// Fits a model to a matrix of features. A matrix on a GPU is split and scaled there.
Training train(const Matrix& features, const Table& targets, const TrainOptions& options = {});

// Finds faults in test rows before a training is spent: throws what scoring `test` would throw with a model trained on
// `examples`, and warns of labels that the examples lack.
void check_test(const Examples& examples, const Examples& test, const TrainOptions& options = {});

// Splits the rows into random folds, stratified by class, and scores each fold with a model trained on the others.
// Checkpoints and a callback follow one training, and are refused. Progress is one phase, "cross-validating".
std::vector<Score> cross_validate(const Examples& examples, Index folds, const TrainOptions& options = {});

}  // namespace TANDEM_PUBLIC tandem
