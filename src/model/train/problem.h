#pragma once

#include "distributed/collectives.h"
#include "model/train/prepare.h"

namespace tandem {

// The loss over a dataset. Making one is collective, since it counts all ranks' rows for every later step.
struct DatasetLoss {
  Dataset data;
  LossOptions loss;  // Without the rows' weights, which the dataset has.
  std::vector<Index> starts = rank_offsets(data.cluster, data.rows());
  double effective_rows = data.effective_rows();

  Index total_rows() const { return starts.back(); }
};

// A training that is ready for its solver, before the rows are on any device.
struct TrainingProblem {
  const TrainingPlan plan;
  Preprocessor preprocessor;
  Network network;  // On the device, or list of devices, that will train it.
  DatasetLoss training;
  std::optional<DatasetLoss> validation;
  PreparationReport report;

  // Scales the rows and loads them on the device of `placed`, which is the network or a copy of it.
  std::unique_ptr<NetworkObjective> objective(const Dataset& data, LossOptions loss, const Network& placed,
                                              const ProgressCallback& progress) const;
  // What to read some images from, and how to scale what is read.
  std::pair<std::unique_ptr<RowSource>, InputOptions> image_inputs(const Table& images,
                                                                   const Augmentation& augmentation,
                                                                   const ProgressCallback& progress) const;
};

// What a network's outputs should be, on the CPU: a regression's scaled targets, or a classifier's 0 or 1 for each output.
Matrix network_targets(const Dataset& data, const Preprocessor& preprocessor, const TrainingPlan& plan, Dtype dtype);

// Holds out the validation rows, chooses the device and fits the scalings.
TrainingProblem make_problem(PreparedData data, const TrainingPlan& plan);

// A problem with all of its rows on one device.
struct LoadedProblem {
  LoadedProblem(const TrainingProblem& problem, const Network& placed, const ProgressCallback& progress);
  Objectives objectives() const;

  std::unique_ptr<NetworkObjective> training, validation;
};

// For sending a summary between ranks.
inline auto fields_of(Iteration& i) { return std::tie(i.loss, i.validation_loss, i.seconds, i.details); }
inline auto fields_of(Summary& s) {
  return std::tie(s.stop_reason, s.message, s.iterations, s.kept_iteration, s.initial_loss, s.final_loss,
                  s.validation_loss, s.seconds, s.history, s.last, s.curvature_form, s.l2, s.effective_parameters,
                  s.verdict, s.complaint);
}

struct Solution {
  Matrix weights;  // On the CPU, with a row for each network that is kept.
  Summary summary;
  TrainingMemory memory = {};
};

}  // namespace tandem
