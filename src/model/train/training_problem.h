#pragma once

#include "model/train/dataset.h"

namespace tandem {

// What a training minimises, before it is on any device. With several ranks, the cases are this rank's.
struct TrainingProblem {
  Split cases;
  LossOptions loss;            // Without the rows' weights.
  bool counts_errors = false;  // When validating.
  std::function<std::unique_ptr<NetworkObjective>(const Network&, const Dataset&, const LossOptions&,
                                                  const ProgressCallback&)>
      make_objective;
  // Whether restarts may go to different devices, each with all the rows.
  bool has_independent_runs = false;

  // For some of the training rows, or some of the validation rows.
  std::unique_ptr<NetworkObjective> load(const Network& network, const Dataset& rows, bool validates, double l2,
                                         const ProgressCallback& progress) const;
};

// A lesson on one device.
class LoadedProblem {
 public:
  LoadedProblem(const TrainingProblem& lesson, const Network& network, const ProgressCallback& progress);

  NetworkObjective& training() const { return *training_; }
  Objectives objectives() const;

 private:
  std::unique_ptr<NetworkObjective> training_, validation_;
};

// Trains every restart, stores the best `ensemble` of them in `model`, and adds the solver's state to `memory`.
Summary train_members(const Solver& solver, const TrainingProblem& lesson, const TrainOptions& options,
                      Checkpoint& checkpoint, ModelState& model, TrainingMemory& memory);

// The training step. with_problem() substitutes one that only prepares it.
using Fit = std::function<decltype(train_members)>;

// The shape and the order of the pixels in these rows, as the options or else the file have them.
std::pair<ImageShape, PixelOrder> layout_of(const Table& images, const TrainOptions& options);
Training train_on_images(const Dataset& examples, TrainOptions options, const Fit& fit);

}  // namespace tandem
