#pragma once

#include <string>
#include <variant>
#include <vector>

#include "model/features.h"
#include "tandem/model/model.h"
#include "tandem/nn/objective.h"

namespace tandem {

// How a table's cells relate to a network's inputs and outputs.
struct Coding {
  Task task = Task::regress;
  ColumnKeys features;
  ColumnKeys targets;
  Scaling scaling;
  Scaling target_scaling;           // For regression.
  std::vector<std::string> labels;  // For classifying.
  PixelOrder pixel_order = PixelOrder::hwc;

  Index inputs() const { return std::ssize(features.positions); }
  Index outputs() const { return task == Task::classify ? std::ssize(labels) : std::ssize(targets.positions); }

  // The same examples with just the columns that this coding describes, in its order.
  Examples match(const Examples& examples) const;
};

struct Model::State {
  Coding coding;
  Loss loss = Loss::squared;
  std::variant<Network, NeighborEstimator> estimator;

  const Network& network() const { return std::get<Network>(estimator); }
  // Matched features, in the order that the network takes them.
  Table arranged(const Table& features) const;
};

// float64, on the CPU: a network's outputs, or the neighbours' means or shares of the vote.
Matrix outputs_of(const Model::State& model, const Table& features);

// Throws unless there are rows, and as many of targets as of features.
void check_examples(const Features& features, const Table& targets);

}  // namespace tandem
