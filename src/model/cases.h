#pragma once

// What training on tables and on images share.

#include "model/solver.h"
#include "model/state.h"

namespace tandem {

// Examples whose features may be on a GPU.
struct Cases {
  Features features;
  Table targets;
  std::vector<double> weights = {};  // Empty, or a positive one for each row.

  Cases select_rows(const std::vector<Index>& rows) const;
};

struct Split {
  Cases training;
  std::optional<Cases> validation;
};

// The rows that the treatment of missing values leaves.
std::vector<Index> rows_to_use(const Examples& examples, Missing missing);
// All but the encoding and the scaling, which must not see the rows that are held out.
Coding describe(const Cases& examples, const TrainOptions& options);
// With the weights that the options give, and without the rows whose weight is zero.
Cases weighted(Cases examples, const Coding& coding, const TrainOptions& options);
// The options' own validation rows are encoded; a share of `examples` is as they are.
Split split(const Cases& examples, const Coding& coding, const TrainOptions& options);
// On the CPU.
Matrix encode_targets(const Table& targets, const Model::State& model);

Loss loss_for(Task task, const TrainOptions& options, Loss for_classes);
// l2, as it is given or as C implies.
double penalty_for(const TrainOptions& options, const Cases& examples);
LossOptions loss_options(const Cases& examples, Loss loss, double l2, const TrainOptions& options);
// On the device that suits that many passes over a row.
Ensemble start_network(const std::string& text, const ImageShape& input, const Coding& coding, double passes,
                       const TrainOptions& options);

Index networks_to_train(const TrainOptions& options);
// A row for each network.
Matrix start_weights(const Network& network, const TrainOptions& options);
// Trains networks like the model's, and leaves it with those that are kept.
Summary train_members(const Solver& solver, NetworkObjective& objective, Objective* validation,
                      const TrainOptions& options, Checkpoint& checkpoint, Model::State& model);

// That, or something in its place.
using Fit = std::function<decltype(train_members)>;

// Whether the options make each row an image.
bool takes_images(const TrainOptions& options);
Training train_on_images(const Cases& examples, TrainOptions options, const Fit& fit);

}  // namespace tandem
