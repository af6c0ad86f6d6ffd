#pragma once

#include "model/train/pack/folds.h"

namespace tandem {

// The networks of a plan's candidates, as the members of a pack. A candidate's copies lie side by side.
struct PackMembers {
  // `sample` has some of the rows.
  PackMembers(const TrainingProblem& problem, const FoldedRows& rows, const HostRows& sample);

  // A row for each member, on the CPU. Unless the plan has a start, each network's outputs are `biases`.
  Matrix start_weights(const std::vector<double>& biases) const;
  // A candidate's layers and settings in words.
  std::string name_of(Index candidate) const;

  const TrainingProblem& problem;
  const PackPlan& plan;
  PackLayout layout;
  std::vector<Setting> settings;  // The plan's, without waves if no column has them.
  std::vector<PackMember> all;
};

}  // namespace tandem
