#pragma once

#include <map>
#include <string>

#include "tandem/model/model.h"
#include "tandem/optim/minimize.h"

namespace TANDEM_PUBLIC tandem {

// The state that a training ends with and its model lacks, such as Adam's moments, as named arrays on the CPU.
using TrainingMemory = std::map<std::string, Matrix>;

// One model that the default training tried. On a table it has a network for each fold.
struct Candidate {
  std::string name;  // Its layers and settings in words, such as "linear, l2 0.01".
  double score = 0;  // On held-out rows, as HeldOutScore has it.
  double share = 0;  // Its weight in the model, which is 0 if it was dropped.
};

// How the default training on images trained its network.
struct ImageTraining {
  Index shift = 0;
  bool flip = false;
  bool tf32 = false;  // Whether its products were rounded so. The model's own never are, unless they are asked to be.
};

// The result of train().
struct Training {
  Model model;         // On the device that trained it.
  std::string solver;  // The solver that ran, never "auto". Empty for knn.
  Index rows = 0;      // The training rows, without those held out.
  Index validation_rows = 0;
  Summary summary;
  bool validates_by_accuracy = false;  // If so, the summary's validation losses are error rates.
  double l2 = 0;                       // The penalty, whether it was given, chosen or estimated.
  Index dropped_rows = 0, filled_cells = 0;
  TrainingMemory memory = {};

  // For the default training, whose solver is "pack" on a table and "recipe" on images. Model::held_out() has its verdict.
  Index folds = 0;  // A network for each of this many folds had that fold held out.
  std::vector<Candidate> candidates = {};
  std::optional<HeldOutRows> held_out_rows = {};
  std::optional<ImageTraining> images = {};
};

// The score of the held-out rows of the training that gave `model`. Unlike in Model::held_out(), they have no weights.
Score score_of(const HeldOutRows& rows, const Model& model);

}  // namespace TANDEM_PUBLIC tandem
