#pragma once

#include <string>
#include <vector>

#include "model/preprocess/encoding.h"
#include "model/preprocess/examples.h"
#include "tandem/model/images.h"

namespace tandem {

// How a table's cells relate to a network's inputs and outputs.
struct Preprocessor {
  Task task = Task::regress;
  ColumnKeys features;
  ColumnKeys targets;
  Scaling scaling;
  Scaling target_scaling;           // For regression.
  std::vector<std::string> labels;  // For classifying.
  PixelOrder pixel_order = PixelOrder::hwc;
  Encoding encoding = {};
  bool has_text_labels = false;  // The labels are text, even if they look like numbers.

  Index feature_count() const { return std::ssize(features.positions); }
  Index inputs() const { return encoding.first_inputs(feature_count()).back(); }
  Index outputs() const { return task == Task::classify ? std::ssize(labels) : std::ssize(targets.positions); }

  // The examples with just the columns that this preprocessor describes, in its order.
  Examples match(const Examples& examples, const Cluster& cluster = {}) const;
};

}  // namespace tandem
