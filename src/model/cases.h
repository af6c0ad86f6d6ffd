#pragma once

// What training on tables and on images share.

#include "model/solver.h"
#include "model/state.h"

namespace tandem {

// Examples whose features may be on a GPU.
struct Cases {
  Features features;
  Table targets;
};

struct Split {
  Cases training;
  std::optional<Cases> validation;
};

// All but the scaling, which must not see the rows that are held out.
Coding describe(const Cases& examples, const TrainOptions& options);
// `fraction` of the rows are held out, unless the options say otherwise.
Split split(const Cases& examples, const Coding& coding, const TrainOptions& options, double fraction);
// On the CPU.
Matrix encode_targets(const Table& targets, const Model::State& model);

Loss loss_for(Task task, const TrainOptions& options, Loss for_classes);
// l2, as it is given or as C implies.
double penalty_for(const TrainOptions& options, Index rows);
// Initialised, on the device that suits that many passes over a row.
Network start_network(const std::string& text, const ImageShape& input, const Coding& coding, double passes,
                      const TrainOptions& options);

// Whether the options make each row an image.
bool takes_images(const TrainOptions& options);
Training train_on_images(const Examples& examples, const TrainOptions& options);

}  // namespace tandem
