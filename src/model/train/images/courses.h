#pragma once

// Runs the recipe's trials and then its course, under the training's limits, callbacks and checkpoint.

#include "core/stopwatch.h"
#include "model/train/images/rows.h"
#include "model/train/pack/held_out_loss.h"

namespace tandem {

constexpr Index whole_progress = 1000;  // The total that progress is reported against.

// A model at the end of its training.
struct ImageFit {
  std::string name;
  std::optional<Network> network;  // In float64 on the CPU. A trial that a checkpoint recalls has none.
  HeldOutputs outputs;             // Like the network, they are calibrated.
  double training_loss = 0;
  Augmentation changes = {};
};

struct Courses {
  std::vector<ImageFit> fits;  // The trials and then, unless it was not begun, the course.
  Summary summary;
};

// Scales a classifier's outputs so that its probabilities are the best for the held-out rows.
void calibrate_fit(ImageFit& fit, const HeldOutLoss& loss);

// `loss` is null if no rows are held out.
Courses run_courses(const TrainingProblem& problem, const ImageRows& rows, const FoldedRows& folded,
                    const HeldOutLoss* loss, const Device& device, const Stopwatch& watch);

}  // namespace tandem
