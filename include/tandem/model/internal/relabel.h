#pragma once

#include "tandem/model/internal/labels.h"
#include "tandem/model/model.h"

// For a caller whose labels have a type, as Python's do.

namespace tandem {

// A copy of a classifier with these labels in place of its own, one for one. `are_text` says that "10" is no number.
Model with_labels(const Model& model, std::vector<std::string> labels, bool are_text);
LabelType label_type(const Model& model);

}  // namespace tandem
