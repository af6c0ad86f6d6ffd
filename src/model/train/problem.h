#pragma once

#include "model/train/prepare.h"

namespace tandem {

// The loss over a dataset.
struct DatasetLoss {
  Dataset data;
  LossOptions loss;  // Without the rows' weights, which the dataset has.
};

// A training that is ready for its solver, before the rows are on any device.
struct TrainingProblem {
  const TrainingPlan plan;
  Preprocessor preprocessor;
  Network network;  // On the device, or list of devices, that will train it.
  DatasetLoss training;
  std::optional<DatasetLoss> validation;
  PreparationReport report;

  // Scales the term's rows and loads them on the device of `placed`, which is the network or a copy of it.
  std::unique_ptr<NetworkObjective> objective(const DatasetLoss& term, const Network& placed,
                                              const ProgressCallback& progress) const;
};

// Holds out the validation rows, chooses the device and fits the scalings.
TrainingProblem make_problem(PreparedData data, const TrainingPlan& plan);

// A problem with all of its rows on one device.
struct LoadedProblem {
  LoadedProblem(const TrainingProblem& problem, const Network& placed, const ProgressCallback& progress);
  Objectives objectives() const;

  std::unique_ptr<NetworkObjective> training, validation;
};

struct Solution {
  Matrix weights;  // On the CPU, with a row for each network that is kept.
  Summary summary;
  TrainingMemory memory = {};
};

}  // namespace tandem
