#include "model/train/pack/tails.h"

namespace tandem {

std::optional<FoldedRows> with_whole_tails(const TrainingProblem& problem, const FoldedRows& robust) {
  const Scaling& scaling = robust.preprocessor.scaling;
  DataPlan plan = problem.plan.data;
  if (plan.scale || plan.start || scaling.scale != Scale::robust || robust.preprocessor.task != Task::regress)
    return {};
  plan.scale = Scale::standard;
  Preprocessor standard = robust.preprocessor;
  try {
    fit_scalings(problem.training.data, problem.network.input_shape(), plan, standard);
  } catch (const DataError&) {  // Some cell is too large even for a deviation.
    return {};
  }
  constexpr double most_crushing = 10;
  const auto keeps_bulk = [](double deviation, double spread) { return deviation <= most_crushing * spread; };
  if (!std::ranges::equal(standard.scaling.divisors, scaling.divisors, keeps_bulk)) return {};
  FoldedRows rows = robust;
  rows.load_inputs(problem, standard, Device());
  return rows;
}

}  // namespace tandem
