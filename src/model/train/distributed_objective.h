#pragma once

#include "model/train/shards.h"

namespace tandem {

// A lesson whose rows are split among devices and ranks.
//
// The solver runs on the first rank alone, and the others answer its questions. Ranks that each ran a solver would
// have to agree on every clock, signal and rounding.
class DistributedObjective {
 public:
  DistributedObjective(const TrainingProblem& lesson, const Network& network, const TrainOptions& options);

  // On the first rank it runs `lead`. On the others it answers until that has ended.
  void work(const std::function<void(const Objectives&)>& lead);

 private:
  class Sums;
  class Squares;

  // The sum of all parts' answers, on the CPU.
  Matrix ask(Question question, const Matrix& vector, const Matrix& sample = {});
  Matrix answer(const Question& question, const Matrix& vector, const std::vector<Index>& sample);
  SplitRows& rows_for(bool validates) { return rows_[validates ? 1 : 0]; }

  Cluster cluster_;
  Network network_;
  LossOptions loss_;
  double counted_rows_;
  std::vector<SplitRows> rows_;  // For training, and perhaps for validation.
};

}  // namespace tandem
