#pragma once

// Chooses the options that were left out. docs/training.md and docs/images.md state the rules.

#include "tandem/model/train_options.h"

namespace tandem {

// All that the choices depend on in the data. The counts are over all ranks, and include rows yet to be held out.
struct DataProfile {
  Task task;
  ImageShape input;  // 1 x 1 x inputs for a table.
  Index outputs;
  Index rows;
  double effective_rows;
  Index columns;  // The inputs, with a category of many values as one column of codes.
  bool is_multilabel;
  std::function<double()> noise;  // What probe_noise() gives, for an old checkpoint.

  bool has_codes() const { return columns != input.size(); }
};

// Each value is the one that TrainOptions gave, or else the policy's choice, or else absent for the solver's default.
struct Hyperparameters {
  std::string layers;
  double l2 = 0;
  std::optional<double> c;
  bool bayesian = false;
  std::string solver;
  std::optional<double> learning_rate;
  std::optional<Index> batch_size;
  bool anneal = false;
  std::optional<Index> iterations;
  double validation_fraction = 0;
  Index ensemble = 1;
};

bool trains_on_images(const TrainOptions& options);
bool has_convolutions(const TrainOptions& options);
// The options' own, or simpleNN's if they have no penalty.
std::optional<double> c_for_images(const TrainOptions& options);
// The named solver, or the one that the other options imply. It is "auto" if they leave the choice to the data.
std::string solver_before_data(const TrainOptions& options);

// The text of a network with those hidden layers, and then a linear one.
std::string hidden_layers_text(const std::vector<Index>& hidden, Activation activation, Index outputs);
// The text of the layers that the options give, or else of two hidden layers of that width.
std::string plain_layers_text(const TrainOptions& options, Index width, Index outputs);

// For one plain network. pack/recipe.h and images/recipe.h plan the default trainings.
Hyperparameters choose_hyperparameters(const TrainOptions& options, const DataProfile& data);

}  // namespace tandem
