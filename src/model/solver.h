#pragma once

#include <string>
#include <variant>

#include "tandem/model/train.h"

namespace tandem {

// The solver and the stopping rules that TrainOptions ask for or leave to us.
class Solver {
 public:
  // Checks the options that concern it. Images have simpleNN's defaults.
  Solver(const TrainOptions& options, bool takes_images);

  std::string name() const;
  Index max_iterations() const { return stopping_.max_iterations; }

  Summary run(CurvedObjective& objective, Objective* validation, const Matrix& weights) const;

 private:
  std::variant<RpropOptions, SgdOptions, AdamOptions, NewtonOptions> method_;
  Stopping stopping_;
};

}  // namespace tandem
