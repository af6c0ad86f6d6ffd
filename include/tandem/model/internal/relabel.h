#pragma once

#include "tandem/model/model.h"

// Labels whose spelling and type the caller settles, as Python's are.

namespace tandem {

// A copy of a classifier with these labels in place of its own, one for one. `are_text` says that "10" is no number.
Model with_labels(const Model& model, std::vector<std::string> labels, bool are_text);
bool has_text_labels(const Model& model);

}  // namespace tandem
