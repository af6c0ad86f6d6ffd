#pragma once

#include <string>
#include <variant>

#include "model/train/checkpoint.h"
#include "tandem/model/train.h"

namespace tandem {

struct Objectives {
  CurvedObjective& training;
  std::function<LeastSquaresObjective&()> squares;  // The same, for Levenberg-Marquardt.
  Objective* validation;
};

// The solver and the stopping rules that TrainOptions ask for or leave to us.
class Solver {
 public:
  // Checks the options that concern it. Images have simpleNN's defaults.
  Solver(const TrainOptions& options, bool takes_images);

  const std::string& name() const { return name_; }
  Index max_iterations() const { return stopping_.max_iterations; }
  // Whether it changes each weight by that weight's own gradient, so that networks can share a run.
  bool keeps_weights_apart() const;

  Solver with_progress(ProgressCallback progress) const;

  // `weights` are those of `members` networks, and the losses reported are their means. It gets `share` of the time.
  // `carried` is as in Stopping. The summary's verdict is left to the caller to report.
  Summary run(const Objectives& objectives, const Matrix& weights, Index members, double share, Checkpoint& checkpoint,
              SolverState& carried) const;

  // Just the method, with any objective. `squares` gives the same one for Levenberg-Marquardt.
  Summary run_on(CurvedObjective& objective, const std::function<LeastSquaresObjective&()>& squares,
                 const Matrix& weights, const Stopping& stopping) const;

 private:
  std::variant<RpropOptions, ManhattanOptions, QuickpropOptions, BackpropOptions, SgdOptions, AdamOptions,
               NewtonOptions, LbfgsOptions, LmOptions>
      method_;
  std::string name_;
  Stopping stopping_;
};

// Divides the training losses by one number, and the validation losses by the other.
void divide_losses(Summary& summary, double training, double validation);

}  // namespace tandem
