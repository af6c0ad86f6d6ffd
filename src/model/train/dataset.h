#pragma once

// What training on tables and on images share. With several ranks, each has its own cases and all get the same answers.

#include "model/state.h"
#include "model/train/solver.h"

namespace tandem {

// Examples whose features may be on a GPU.
struct Dataset {
  Features features;
  Table targets;
  std::vector<double> weights = {};  // Empty, or a positive one for each row.

  Dataset select_rows(const std::vector<Index>& rows) const;
  Dataset slice(Index begin, Index end) const;
};

struct Split {
  Dataset training;
  std::optional<Dataset> validation;
};

// The rows that the weights stand for.
double counted_rows(const Dataset& examples, const Cluster& cluster);
// All but the encoding, and the scaling, which must not see the rows that are held out.
Preprocessor describe(const Dataset& examples, const TrainOptions& options);
// With the weights that the options give, and without the rows whose weight is zero.
Dataset weighted(Dataset examples, const Preprocessor& preprocessor, const TrainOptions& options);
// The options' own validation rows are encoded; a share of `examples` is as they are.
Split split(const Dataset& examples, const Preprocessor& preprocessor, const TrainOptions& options);
// On the CPU.
Matrix encode_targets(const Table& targets, const ModelState& model);

Loss loss_for(Task task, const TrainOptions& options, Loss for_classes);
// With l2 as it is given or as C implies, and without the rows' weights.
LossOptions loss_options(const Dataset& examples, Loss loss, const TrainOptions& options);
// On the device that suits that many passes over a row, by all ranks, and has room for this rank's `resident_rows`.
// Images stream, so none need be resident.
Ensemble start_network(const std::string& text, const ImageShape& input, const Preprocessor& preprocessor,
                       double passes, Index resident_rows, const TrainOptions& options);

Index networks_to_train(const TrainOptions& options);
// A row for each network.
Matrix start_weights(const Network& network, const TrainOptions& options);
// Whether there are several networks, and nothing needs to follow them one after another.
bool asks_for_independent_runs(const TrainOptions& asked);

// Whether the options make each row an image.
bool takes_images(const TrainOptions& options);

}  // namespace tandem
