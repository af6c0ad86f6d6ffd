#pragma once

#include "tandem/model/train.h"

namespace tandem {

// What `auto` goes by.
struct TableShape {
  Index rows = 0;  // With those to be held out.
  Index inputs = 0, outputs = 0;
  Task task = Task::regress;
};

// The options with the layers, solver, penalty and stopping filled in. docs/training.md states the rules.
TrainOptions with_defaults(TrainOptions options, const TableShape& shape);
// The layers that such options describe.
std::string network_text(const TrainOptions& options, Index outputs);

}  // namespace tandem
