#pragma once

#include "model/train/problem.h"

namespace tandem {

// The accuracy or R squared of one network on a problem's validation rows, which count by their weights.
class ValidationScore {
 public:
  ValidationScore(const TrainingProblem& problem, const Dataset& data);

  double operator()(const Matrix& parameters) const;

 private:
  double accuracy(const Matrix& outputs) const;
  double r_squared(const Matrix& outputs) const;

  Network network_;
  CodedInputs inputs_;
  Matrix wanted_;
  std::vector<double> weights_;  // They sum to 1.
  Task task_;
  Loss loss_;
};

}  // namespace tandem
