#pragma once

#include <map>
#include <string>

#include "tandem/model/model.h"
#include "tandem/optim/minimize.h"

namespace TANDEM_PUBLIC tandem {

// The state that a training ends with and its model lacks, such as Adam's moments, as named arrays on the CPU.
using TrainingMemory = std::map<std::string, Matrix>;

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
};

}  // namespace TANDEM_PUBLIC tandem
