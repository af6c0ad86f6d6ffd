#include "tandem/model/internal/relabel.h"

#include <algorithm>

#include "core/fail.h"
#include "model/model.h"
#include "model/preprocess/labels.h"

namespace tandem {

Model with_labels(const Model& model, std::vector<std::string> labels, bool are_text) {
  if (labels.size() != model.labels().size()) {
    fail<ShapeError>("there are {} labels for {} classes", labels.size(), model.labels().size());
  }
  if (!are_text) std::ranges::transform(labels, labels.begin(), label_for);
  ModelState state = state_of(model);
  state.preprocessor.labels = std::move(labels);
  state.preprocessor.has_text_labels = are_text;
  return Model(std::move(state));
}

LabelType label_type(const Model& model) {
  return label_type(model.labels(), state_of(model).preprocessor.has_text_labels);
}

}  // namespace tandem
