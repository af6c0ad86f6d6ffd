#pragma once

// The derivatives that a user knows.

#include "model/model.h"
#include "model/train/dataset.h"

namespace tandem {

// The gradients of the data's rows, by position as TrainOptions lays them out, with NaN for those that are unknown.
// Columns that are named after the features are matched by name. Throws if they do not fit the data, or are no numbers.
Table checked_gradients(const Table& given, const Dataset& data);

// Warns that a model was made without the data's gradients, and names the one that disagrees with it the most.
void warn_of_unused_gradients(const Model& model, const Dataset& data, std::string_view which);

}  // namespace tandem
