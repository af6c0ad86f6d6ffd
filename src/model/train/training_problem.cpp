#include "model/train/training_problem.h"

#include "tandem/core/profile.h"

namespace tandem {

std::unique_ptr<NetworkObjective> TrainingProblem::load(const Network& network, const Dataset& rows, bool validates,
                                                        double l2, const ProgressCallback& progress) const {
  const ProfilePhase phase("load_rows");
  LossOptions options = loss;
  options.l2 = l2;
  options.counts_errors = validates && counts_errors;
  options.row_weights = rows.weights;
  return make_objective(network, rows, options, progress);
}

LoadedProblem::LoadedProblem(const TrainingProblem& lesson, const Network& network, const ProgressCallback& progress)
    : training_(lesson.load(network, lesson.cases.training, false, lesson.loss.l2, progress)) {
  if (lesson.cases.validation) validation_ = lesson.load(network, *lesson.cases.validation, true, 0, progress);
}

Objectives LoadedProblem::objectives() const {
  return {*training_, [this]() -> LeastSquaresObjective& { return *training_; }, validation_.get()};
}

}  // namespace tandem
