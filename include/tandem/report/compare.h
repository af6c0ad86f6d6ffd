#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tandem/model/train.h"
#include "tandem/report/discrepancy.h"

namespace TANDEM_PUBLIC tandem {

// The loss and gradient before an iteration, and the update values and weights after it. Only RPROP has update values.
struct IterationValues {
  double loss = 0;
  std::vector<double> gradient = {}, update_values = {}, weights = {};
};

struct ComparedIteration {
  // Each side runs on its own, so rounding makes the two drift apart. The vectors are kept only with keeps_values.
  IterationValues first, second;
  double gradient_drift = 0, weight_drift = 0;  // The largest differences between the sides.
  std::optional<double> update_value_drift = {};
  // The second side also takes this iteration from the first side's state. Only that result is held to a tolerance.
  Discrepancy worst;
};

struct TrainingComparison {
  std::string first, second;  // Each side's device and precision, such as "cuda:0 float32".
  std::string solver, net;
  std::vector<double> first_start, second_start;  // The start weights, with keeps_values.
  std::vector<ComparedIteration> iterations;
  std::optional<Discrepancy> disagreement;  // The first discrepancy beyond its tolerance.
};

struct CompareOptions {
  // The second side. The device "auto" is best_other_device(), and the default dtype is float32.
  ComputeOptions against = {};
  Index iterations = 10;  // For SGD and Adam, each is one batch.
  bool keeps_values = false;
};

// The GPU that "auto" chooses, unless that is `first`. Failing that, an OpenCL device that has the precision if `first`
// is the CPU, and otherwise the CPU.
Device best_other_device(const Device& first, Dtype dtype);

// Trains the options' first network on two sides, each a device and a precision. For the first side, "auto" is the CPU
// and the default dtype is float64. docs/reports.md derives the tolerances. Cancelling throws Interrupted.
TrainingComparison compare_training(const Examples& examples, const TrainOptions& options,
                                    const CompareOptions& compare = {});
// Encog's comparison: a 2-4-1 sigmoid network learns XOR by RPROP+, from consistent weights.
TrainingComparison compare_xor(const ComputeOptions& first = {}, const CompareOptions& compare = {});

struct NeighborComparison {
  struct Place {
    Index query = 0, rank = 0;
    Index first_row = -1, second_row = -1;  // -1 past the end of a list.
    double first_distance = 0, second_distance = 0;
  };

  Index queries = 0, neighbors = 0;
  Index differing_queries = 0;
  std::optional<Place> disagreement;  // The first place where the results differ.
};

// Compares two searches' results, on the CPU. Their rows must be equal, and so must distances of one precision.
NeighborComparison compare_neighbors(const NeighborLists& first, const NeighborLists& second);
NeighborComparison compare_neighbors(const Neighbors& first, const Neighbors& second);

}  // namespace TANDEM_PUBLIC tandem
