#pragma once

// What the default training on images does, and for how long. docs/images.md gives the rules and their reasons.

#include "model/train/auto_policy.h"

namespace tandem {

constexpr Index full_batch_rows = 256;

// One training of one network.
struct Course {
  std::string layers;
  Index most_rows = 0;  // Of the training rows.
  Index epochs = 0, batch_rows = 0;
  double rate = 0;  // For a full batch. A smaller one takes it times the root of its share.
};

struct ImageRecipe {
  Course course;
  Course trial;  // A smaller course, which is run with and without each change to the images that is left open.
  double held_fraction = 0;  // Unless validation rows are given.
  // What is absent is left to the trials.
  std::optional<Index> shift;
  std::optional<bool> flip;
  Index tried_shift = 0;
  bool chooses_layers = false;  // If so, a trial or the linear model may become the model.
  bool allows_tf32 = true;

  Index trials() const { return shift && flip ? 0 : 1 + (shift ? 0 : 1) + (flip ? 0 : 1); }
};

ImageRecipe plan_image_recipe(const TrainOptions& options, const DataProfile& data);

}  // namespace tandem
